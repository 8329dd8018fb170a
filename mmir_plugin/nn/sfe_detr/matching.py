"""One-to-one Hungarian matching of queries to targets, at every stage of the decoder."""

import numpy as np
import torch
import torch.nn.functional as F
from scipy.optimize import linear_sum_assignment
from torch import Tensor

from mmir_plugin.nn.sfe_detr.boxes import UNASSIGNED, Predictions, Targets, overlaps

CLASS_COST, L1_COST, GIOU_COST = 2.0, 5.0, 2.0
ALPHA, GAMMA = 0.25, 2


@torch.no_grad()
def match(predictions: Predictions, targets: Targets, counts: list[int]) -> Tensor:
    """Stages x N x Q: the index of each query's target, or `UNASSIGNED`.

    Of more targets than queries, those that cost least are matched. `counts` is `targets.counts`
    as the host knows it, so that the costs are the only transfer from the device.
    """
    # Image by image: padded to a crowd's size, every image would cost what the crowd does.
    costs = [
        _costs(
            predictions.logits[:, image],
            predictions.boxes[:, image],
            targets.boxes[image, :count],
            targets.labels[image, :count],
        )
        for image, count in enumerate(counts)
    ]
    # SciPy refuses NaN. Any matching will do then: the loss is NaN, and reports the fault.
    on_host = torch.cat(costs, -1).nan_to_num(0, 0, 0).cpu()
    assigned = np.full(predictions.boxes.shape[:3], UNASSIGNED, np.int64)
    for image, stages in enumerate(on_host.split(counts, -1)):
        for stage, cost in enumerate(stages.numpy()):
            queries, chosen = linear_sum_assignment(cost)
            assigned[stage, image, queries] = chosen
    return torch.from_numpy(assigned).to(predictions.boxes.device)


def _costs(logits: Tensor, boxes: Tensor, true_boxes: Tensor, labels: Tensor) -> Tensor:
    """Stages x Q x M for one image."""
    scores = logits.sigmoid()
    as_object = ALPHA * (1 - scores) ** GAMMA * F.softplus(-logits)
    as_background = (1 - ALPHA) * scores**GAMMA * F.softplus(logits)
    focal = (as_object - as_background)[..., labels]
    distance = (boxes[:, :, None] - true_boxes).abs().sum(-1)
    _, giou = overlaps(boxes[:, :, None], true_boxes)
    return CLASS_COST * focal + L1_COST * distance - GIOU_COST * giou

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
    # SciPy refuses NaN. Any matching will do then: the loss is NaN, and reports the fault.
    on_host = _costs(predictions, targets, sum(counts)).nan_to_num(0, 0, 0).cpu()
    assigned = np.full(predictions.boxes.shape[:3], UNASSIGNED, np.int64)
    for image, stages in enumerate(on_host.split(counts, 1)):
        for stage, cost in enumerate(stages.numpy()):
            chosen, queries = linear_sum_assignment(cost)
            assigned[stage, image, queries] = chosen
    return torch.from_numpy(assigned).to(predictions.boxes.device)


def _costs(predictions: Predictions, targets: Targets, total: int) -> Tensor:
    """Stages x M x Q, for the batch's M real targets and the queries of each one's own image.

    Padded to a crowd's size, every image would cost what the crowd does.
    """
    counts = targets.counts
    images = torch.repeat_interleave(counts, output_size=total)
    ranks = torch.arange(total, device=counts.device) - (counts.cumsum(0) - counts)[images]
    true_boxes, labels = targets.boxes[images, ranks, None], targets.labels[images, ranks]
    logits, boxes = predictions.logits, predictions.boxes[:, images]

    scores = logits.sigmoid()
    as_object = ALPHA * (1 - scores) ** GAMMA * F.softplus(-logits)
    as_background = (1 - ALPHA) * scores**GAMMA * F.softplus(logits)
    focal = (as_object - as_background).mT[:, images, labels]
    distance = (boxes - true_boxes).abs().sum(-1)
    _, giou = overlaps(boxes, true_boxes)
    return CLASS_COST * focal + L1_COST * distance - GIOU_COST * giou

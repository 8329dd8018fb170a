"""RT-DETR's losses: varifocal for the classes, L1 and GIoU for the boxes."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from mmir_plugin.nn.compiling import compilable
from mmir_plugin.nn.sfe_detr.boxes import IGNORED, Predictions, Targets, overlaps

ALPHA, GAMMA = 0.75, 2
MATCHABILITY_GAMMA = 1.5


class Assignment(NamedTuple):
    """Predictions, the index of each one's target, and what to divide their summed losses by."""

    predictions: Predictions
    assigned: Tensor
    divisor: Tensor


def detection_losses(
    matched: Assignment, denoised: Assignment, targets: Targets, *, matchability: bool = False
) -> Tensor:
    """2 x 3: for each kind of query, the unweighted class, L1 and GIoU losses.

    Args:
        matchability: DEIM's class loss (Huang et al., CVPR 2025) in place of varifocal, which
            gives a poorly placed match almost no weight.
    """
    kinds = [(kind, *targets.at(kind.assigned)) for kind in (matched, denoised)]
    return _both_losses(kinds, matchability)


@compilable
def _both_losses(kinds: list[tuple[Assignment, Tensor, Tensor]], matchability: bool) -> Tensor:
    """With a target for each query, no shape depends on the number of boxes."""
    return torch.stack([_losses(*kind, matchability) for kind in kinds])


def _losses(
    assignment: Assignment, true_boxes: Tensor, labels: Tensor, matchability: bool
) -> Tensor:
    """Summed over stages. Masks stand in for indexing, so shapes never depend on the matching."""
    (logits, boxes), assigned, divisor = assignment
    positive = assigned >= 0
    iou, giou = overlaps(boxes, true_boxes)

    classes = torch.arange(logits.shape[-1], device=logits.device)
    is_target = positive[..., None] & (labels[..., None] == classes)
    quality, scores = iou.detach()[..., None] * is_target, logits.detach().sigmoid()
    if matchability:
        quality = quality**MATCHABILITY_GAMMA
        weight = torch.where(is_target, 1, scores**MATCHABILITY_GAMMA)
    else:
        weight = torch.where(is_target, quality, ALPHA * scores**GAMMA)
    entropy = F.binary_cross_entropy_with_logits(logits, quality, reduction="none")

    terms = [
        (weight * entropy).sum(-1) * (assigned != IGNORED),
        (boxes - true_boxes).abs().sum(-1) * positive,
        (1 - giou) * positive,
    ]
    return torch.stack([term.sum() for term in terms]) / divisor

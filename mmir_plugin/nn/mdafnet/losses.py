"""Losses on a map of logits. `target` and `valid` are 0/1 maps; all three are N x 1 x H x W.

Sums over a whole map overflow half precision, so each loss works in float32 at least.
"""

import math
from collections.abc import Callable, Sequence

import torch
import torch.nn.functional as F
from torch import Tensor

MapLoss = Callable[[Tensor, Tensor, Tensor], Tensor]

_NO_MASS = 1e-6  # keeps 0/0 finite when there is no target and the prediction underflows
_PIXELS = (1, 2, 3)


def sls_loss(logits: Tensor, target: Tensor, valid: Tensor) -> Tensor:
    """The scale and location sensitive loss of MSHNet (Liu et al., CVPR 2024)."""
    predicted, target = _probabilities(logits, target, valid)
    mass, true_mass = predicted.sum(_PIXELS), target.sum(_PIXELS)
    variance = ((mass - true_mass) / 2).square()
    scale = (mass.minimum(true_mass) + variance) / (mass.maximum(true_mass) + variance + _NO_MASS)

    radius, angle = _polar_moment(predicted, valid)
    true_radius, true_angle = _polar_moment(target, valid)
    location = 1 - radius.minimum(true_radius) / (radius.maximum(true_radius) + 1e-8)
    location = location + (2 / math.pi * (angle - true_angle)).square()
    return _image_mean(1 - scale * _soft_iou(predicted, target, _PIXELS) + location, valid)


def iou_loss(logits: Tensor, target: Tensor, valid: Tensor) -> Tensor:
    """One minus each image's soft IoU: the paper's warm-up loss."""
    return _image_mean(1 - _soft_iou(*_probabilities(logits, target, valid), _PIXELS), valid)


def pooled_iou_loss(
    logits: Tensor, target: Tensor, valid: Tensor, pixel_weight: float = 1.0
) -> Tensor:
    """One minus the whole batch's soft IoU, plus `pixel_weight` times the mean cross-entropy.

    Unlike a per-image IoU, both terms push down false alarms in crops that hold no target. Only
    cross-entropy still does so once the sigmoid has saturated, and a mean over mostly background
    is tiny, so large crops need a large weight.
    """
    predicted, target = _probabilities(logits, target, valid)
    entropy = F.binary_cross_entropy_with_logits(logits.to(target.dtype), target, reduction="none")
    entropy = (entropy * valid).sum() / valid.sum(dtype=entropy.dtype).clamp_min(1)
    return 1 - _soft_iou(predicted, target, (0, *_PIXELS)) + pixel_weight * entropy


def supervise(
    outputs: Sequence[Tensor], target: Tensor, valid: Tensor, loss: MapLoss, warmup: Tensor
) -> Tensor:
    """The mean `loss` of the final map and the side maps, each against the max-pooled target.

    While `warmup` is 1 the result is the finest side map's IoU loss instead. It is a weight, not
    a branch, so that every parameter stays in the graph and nothing recompiles when it changes.
    """
    terms = []
    for logits in outputs:
        stride = target.shape[2] // logits.shape[2]
        terms.append(loss(logits, F.max_pool2d(target, stride), F.max_pool2d(valid, stride)))
    return warmup * iou_loss(outputs[1], target, valid) + (1 - warmup) * torch.stack(terms).mean()


def _probabilities(logits: Tensor, target: Tensor, valid: Tensor) -> tuple[Tensor, Tensor]:
    dtype = torch.promote_types(logits.dtype, torch.float32)
    return logits.to(dtype).sigmoid() * valid, target.to(dtype) * valid


def _soft_iou(predicted: Tensor, target: Tensor, dims: tuple[int, ...]) -> Tensor:
    overlap = (predicted * target).sum(dims)
    return overlap / (predicted.sum(dims) + target.sum(dims) - overlap + _NO_MASS)


def _polar_moment(mass: Tensor, valid: Tensor) -> tuple[Tensor, Tensor]:
    """The first moment, not divided by the mass, in coordinates that leave padding out."""
    moments, extents = [], []
    for across in ((1, 2), (1, 3)):
        profile = mass.sum(across)
        position = torch.arange(profile.shape[1], device=mass.device, dtype=mass.dtype)
        extents.append((valid.amax(across) * (position + 1)).amax(1).clamp_min(1))
        moments.append((profile * position).sum(1) / extents[-1])
    x, y = (moment / (extents[0] * extents[1]) for moment in moments)
    return (x.square() + y.square() + 1e-8).sqrt(), torch.atan2(y, x + 1e-8)


def _image_mean(losses: Tensor, valid: Tensor) -> Tensor:
    counted = valid.amax(_PIXELS).to(losses.dtype)
    return (losses * counted).sum() / counted.sum().clamp_min(1)

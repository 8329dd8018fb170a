"""Where the detector looks: LayerCAM (Jiang et al., 2021) on the neck's outputs.

Grad-CAM weighs a channel by its mean gradient over the whole map. Deformable attention reads a few
points of that map, so here each position is weighed by its own gradient.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn import functional as F


def layer_cam(
    levels: Sequence[Tensor], classify: Callable[[Sequence[Tensor]], Tensor], size: Sequence[int]
) -> Tensor:
    """N x H x W maps in 0..1, of what raises the logits of each image's confident detections.

    Those are the queries that score at least half as high as the image's best.

    Args:
        levels: The neck's N x C x h x w outputs.
        classify: Gives N x Q x classes logits from them.
        size: H and W.
    """
    with torch.enable_grad():
        levels = [level.detach().requires_grad_() for level in levels]
        logits = classify(levels).amax(2)
        scores = logits.sigmoid()
        confident = scores >= scores.amax(1, keepdim=True) / 2
        gradients = torch.autograd.grad(logits[confident].sum(), levels)
    maps = [
        (gradient.relu() * level.detach()).sum(1, keepdim=True).relu()
        for gradient, level in zip(gradients, levels, strict=True)
    ]
    heat = torch.cat([F.interpolate(one, tuple(size), mode="bilinear") for one in maps], 1).sum(1)
    return heat / heat.amax((1, 2), keepdim=True).clamp(min=torch.finfo(heat.dtype).tiny)

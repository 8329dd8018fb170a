"""A head for training alone, which gives every cell of the neck's finest map a loss.

Matching gives each object one query, so the backbone and neck otherwise learn from very few cells.
"""

import math

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmir_plugin.nn.layers.conv import ConvNorm, Norm
from mmir_plugin.nn.sfe_detr.boxes import Targets, overlaps, shift_and_scale, to_corners
from mmir_plugin.nn.sfe_detr.head import PRIOR

_NARROWEST_BELL = 0.5  # its standard deviation, in cells
_BOX_CELLS = 2  # the side of a box before training


class SFEDETRDenseHead(nn.Module):
    """For each cell, a logit for each class that an object is centred there, then a box's steps."""

    def __init__(
        self,
        num_classes: int,
        *,
        in_channels: int = 256,
        channels: int = 64,
        norm: Norm = nn.BatchNorm2d,
    ) -> None:
        super().__init__()
        self.hidden = ConvNorm(in_channels, channels, 3, act=nn.SiLU, norm=norm)
        self.classes, self.boxes = nn.Conv2d(channels, num_classes, 1), nn.Conv2d(channels, 4, 1)
        nn.init.constant_(self.classes.get_parameter("bias"), math.log(PRIOR / (1 - PRIOR)))
        for parameter in self.boxes.parameters():
            nn.init.zeros_(parameter)

    def forward(self, level: Tensor) -> Tensor:
        hidden = self.hidden(level)
        return torch.cat([self.classes(hidden), self.boxes(hidden)], 1)


def dense_losses(outputs: Tensor, targets: Targets, ignored: Targets | None) -> Tensor:
    """CenterNet's focal loss on the centres, and GIoU around them, each summed over the batch."""
    batch, _, height, width = outputs.shape
    cells = outputs.to(targets.boxes.dtype).flatten(2).mT
    logits, steps = cells[..., :-4], cells[..., -4:]
    extent = cells.new_tensor([width, height])
    places, bells = _around_centres(targets, extent)
    index = (places[..., 1] * width + places[..., 0]).long().flatten(1)

    labels = targets.labels.repeat_interleave(places.shape[2], 1)
    heat = logits.new_zeros(batch, logits[0].numel())
    heat = heat.scatter_reduce(1, index * logits.shape[2] + labels, bells.flatten(1), "amax")
    heat, scores = heat.view(logits.shape), logits.sigmoid()
    as_background = (1 - heat) ** 4 * scores**2 * F.softplus(logits)
    if ignored is not None:
        as_background = as_background * ~_covered(ignored, height, width)
    focal = torch.where(heat == 1, (1 - scores) ** 2 * F.softplus(-logits), as_background)

    squares = torch.cat([places + 0.5, torch.full_like(places, _BOX_CELLS)], -1) / extent.tile(2)
    boxes = shift_and_scale(squares, steps.take_along_dim(index[..., None], 1).view_as(squares))
    _, giou = overlaps(boxes, targets.boxes[:, :, None])
    shares = bells / bells.sum(2, keepdim=True).clamp(min=1)
    return torch.stack([focal.sum(), ((1 - giou) * shares).sum()])


def _around_centres(targets: Targets, extent: Tensor) -> tuple[Tensor, Tensor]:
    """The column and row of the 3 x 3 cells at each box's centre, and a bell's height at each."""
    centres, sizes = (targets.boxes[:, :, None] * extent.tile(2)).split(2, -1)
    offsets = torch.cartesian_prod(*[torch.arange(-1, 2, device=extent.device)] * 2)
    places = centres.floor().minimum(extent - 1) + offsets
    on_the_map = places.clamp(min=0).minimum(extent - 1)
    bells = (-(offsets / (sizes / 6).clamp(min=_NARROWEST_BELL)).square().sum(-1) / 2).exp()
    return on_the_map, bells * (places == on_the_map).all(-1) * targets.real()[..., None]


def _covered(regions: Targets, height: int, width: int) -> Tensor:
    """N x HW x 1: whether the cell's centre lies in a region."""
    left, top, right, bottom = to_corners(regions.boxes).split(1, -1)
    ys, xs = ((torch.arange(n, device=left.device) + 0.5) / n for n in (height, width))
    down, across = (top <= ys) & (ys < bottom), (left <= xs) & (xs < right)
    return (down.mT.float() @ across.float() > 0).flatten(1)[..., None]

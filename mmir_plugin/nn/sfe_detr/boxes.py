"""Box arithmetic. A box is centre x, centre y, width and height, as shares of the input."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

UNASSIGNED = -1
"""In place of a target's index: the query should say "background"."""
IGNORED = -2
"""In place of a target's index: the query is padding, or in an ignored region, and has no loss."""

_MOST_GROWTH = 4.0  # of a side's logarithm in one step, so that it cannot overflow


class Predictions(NamedTuple):
    """Stages x N x Q x classes, and stages x N x Q x 4."""

    logits: Tensor
    boxes: Tensor


class Targets(NamedTuple):
    """N x M x 4 boxes and N x M labels, of which each image's first `counts` are real."""

    boxes: Tensor
    labels: Tensor
    counts: Tensor

    @classmethod
    def padded(cls, boxes: Sequence[Tensor], labels: Sequence[Tensor]) -> Targets:
        counts = [len(image) for image in labels]
        rows = max(1, *counts)  # so that index 0 exists in a batch without boxes
        return cls(
            torch.stack([F.pad(image, (0, 0, 0, rows - len(image))) for image in boxes]),
            torch.stack([F.pad(image.long(), (0, rows - len(image))) for image in labels]),
            torch.tensor(counts, device=boxes[0].device),
        )

    def real(self) -> Tensor:
        """N x M: which are not padding."""
        return torch.arange(self.labels.shape[1], device=self.counts.device) < self.counts[:, None]

    def at(self, indices: Tensor) -> tuple[Tensor, Tensor]:
        """The boxes and labels for ... x N x Q indices. A negative index gives the first."""
        images = torch.arange(len(self.counts), device=indices.device)[:, None]
        indices = indices.clamp(min=0)
        return self.boxes[images, indices], self.labels[images, indices]


def to_corners(boxes: Tensor) -> Tensor:
    centres, sizes = boxes.split(2, -1)
    return torch.cat([centres - sizes / 2, centres + sizes / 2], -1)


def from_corners(corners: Tensor) -> Tensor:
    low, high = corners.split(2, -1)
    return torch.cat([(low + high) / 2, high - low], -1)


def refine(boxes: Tensor, steps: Tensor) -> Tensor:
    """Moves boxes by steps in logit space, which keeps them inside 0..1."""
    return (boxes.logit(eps=1e-5) + steps).sigmoid()


def shift_and_scale(boxes: Tensor, steps: Tensor) -> Tensor:
    """Moves boxes by steps in half their own size, which mean the same on any input."""
    (centres, sizes), (shifts, growth) = boxes.split(2, -1), steps.to(boxes.dtype).split(2, -1)
    factors = growth.clamp(-_MOST_GROWTH, _MOST_GROWTH).exp()
    return torch.cat([centres + shifts * sizes / 2, sizes * factors], -1)


def mostly_inside(boxes: Tensor, regions: Targets) -> Tensor:
    """For ... x N x Q x 4 boxes, whether half of each lies in one region of its image."""
    low1, high1 = to_corners(boxes)[..., None, :].split(2, -1)
    low2, high2 = to_corners(regions.boxes)[:, None].split(2, -1)
    shared = _area((high1.minimum(high2) - low1.maximum(low2)).clamp(min=0))
    return 2 * shared.amax(-1) > _area(boxes[..., 2:])


def overlaps(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """IoU and generalised IoU of boxes that broadcast against each other.

    torchvision's paired form indexes by a mask, which breaks a compiled graph, and adds an
    epsilon that is 4% of the area of a one-pixel box at 640.
    """
    low1, high1 = to_corners(first).split(2, -1)
    low2, high2 = to_corners(second).split(2, -1)
    shared = _area((high1.minimum(high2) - low1.maximum(low2)).clamp(min=0))
    union = _area(high1 - low1) + _area(high2 - low2) - shared
    hull = _area(high1.maximum(high2) - low1.minimum(low2))
    iou = shared / union.clamp(min=1e-12)
    return iou, iou - (hull - union) / hull.clamp(min=1e-12)


def _area(sizes: Tensor) -> Tensor:
    return sizes[..., 0] * sizes[..., 1]

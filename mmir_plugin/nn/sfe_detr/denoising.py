"""Contrastive denoising (Zhang et al., DINO): extra training queries made from the truth."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from mmir_plugin.nn.sfe_detr.boxes import IGNORED, UNASSIGNED, Targets, from_corners, to_corners

RELABELLED_SHARE = 0.25


class NoisyQueries(NamedTuple):
    """The positive queries, then as many negative ones.

    Attributes:
        labels: N x D. Padding has the label after the last class.
        boxes: N x D x 4.
        assigned: N x D, the target that each query should recover.
        groups: D, each query's group. A group holds one positive and one negative per box.
    """

    labels: Tensor
    boxes: Tensor
    assigned: Tensor
    groups: Tensor

    def blocked(self, num_queries: int) -> Tensor:
        """Which query (row) may not see which (column), with `num_queries` ordinary ones last.

        Another group, or an ordinary query, would otherwise read the answer off this one.
        """
        groups = F.pad(self.groups, (0, num_queries), value=-1)
        return (groups[:, None] != groups) & (groups >= 0)


def noisy_queries(targets: Targets, num_classes: int, pairs: int) -> NoisyQueries:
    """Fills `pairs` positive and `pairs` negative places with as many whole groups as fit.

    The shapes do not depend on the targets. Of an image with more than `pairs` boxes, a random
    `pairs` are used, so a crowd costs what any image does.
    """
    device, counts = targets.boxes.device, targets.counts[:, None]
    places = torch.arange(2 * pairs, device=device)
    negative = places >= pairs
    group_size = counts.max().clamp(1, pairs)
    groups, ranks = places % pairs // group_size, places % pairs % group_size
    used = (ranks < counts) & (groups < pairs // group_size)

    padding = ~targets.real()
    shuffled = (torch.rand(padding.shape, device=device) + 2 * padding).argsort(1)
    sources = shuffled[:, ranks]
    boxes, labels = targets.at(sources)

    relabelled = torch.rand(labels.shape, device=device) < RELABELLED_SHARE
    labels = torch.where(relabelled, torch.randint_like(labels, num_classes), labels)
    # Each side moves by up to half the box's size, or, in a negative, by half to all of it.
    signs = 2 * torch.randint_like(boxes, 2) - 1
    shifts = signs * (torch.rand_like(boxes) + negative[:, None]) * boxes[..., 2:].tile(2) / 2
    boxes = from_corners((to_corners(boxes) + shifts).clamp(0, 1)).clamp(min=0)
    return NoisyQueries(
        labels.masked_fill(~used, num_classes),
        boxes * used[..., None],
        sources.masked_fill(negative, UNASSIGNED).masked_fill(~used, IGNORED),
        groups,
    )

"""Multi-scale deformable attention (Zhu et al., Deformable DETR) with no compiled operator."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

Shapes = Sequence[tuple[int, int]]


class DeformableAttention(nn.Module):
    """Each head of each query averages a few points per level, placed relative to its box."""

    def __init__(self, channels: int, num_heads: int, num_levels: int, num_points: int) -> None:
        super().__init__()
        self.num_heads, self.num_levels, self.num_points = num_heads, num_levels, num_points
        self.offsets = nn.Linear(channels, num_heads * num_levels * num_points * 2)
        self.weights = nn.Linear(channels, num_heads * num_levels * num_points)
        self.value = nn.Linear(channels, channels)
        self.output = nn.Linear(channels, channels)

        for layer in (self.offsets, self.weights):
            nn.init.zeros_(layer.weight)
        for layer in (self.value, self.output):
            nn.init.xavier_uniform_(layer.weight)
        for layer in (self.weights, self.value, self.output):
            nn.init.zeros_(layer.bias)
        self.offsets.bias = nn.Parameter(self._rays().flatten())

    def _rays(self) -> Tensor:
        """Each head starts with its own direction, and its last point on the box's edge."""
        angles = torch.arange(self.num_heads) * (2 * math.pi / self.num_heads)
        directions = F.normalize(torch.stack([angles.cos(), angles.sin()], -1), p=math.inf, dim=-1)
        steps = torch.arange(1, self.num_points + 1).expand(self.num_levels, -1)
        return directions[:, None, None] * steps[..., None]

    def forward(self, queries: Tensor, boxes: Tensor, tokens: Tensor, shapes: Shapes) -> Tensor:
        """
        Args:
            queries: N x Q x C.
            boxes: N x Q x 4, as centre and size in 0..1. Sampling runs in their precision.
            tokens: N x T x C, the levels flattened one after another.
            shapes: Each level's height and width.
        """
        batch, count, _ = queries.shape
        layout = (batch, count, self.num_heads, self.num_levels, self.num_points)
        offsets = self.offsets(queries).reshape(*layout, 2)
        weights = self.weights(queries).reshape(*layout[:3], -1).to(boxes.dtype).softmax(-1)
        centres, sizes = boxes[:, :, None, None, None].split(2, -1)
        grids = (2 * centres - 1) + offsets * (sizes / self.num_points)

        values = self.value(tokens)
        sample = _by_lookup if values.is_cpu and values.requires_grad else _by_grid_sample
        attended = sample(values, grids, weights.reshape(layout), shapes)
        return self.output(attended.to(queries.dtype))


def _by_grid_sample(values: Tensor, grids: Tensor, weights: Tensor, shapes: Shapes) -> Tensor:
    """N x Q x C weighted sums of bilinear samples.

    Args:
        values: N x T x C.
        grids: N x Q x heads x levels x points x 2, from -1 to 1 across a map.
        weights: N x Q x heads x levels x points.
    """
    (batch, count, heads), channels = weights.shape[:3], values.shape[2]
    # From here on, heads are part of the batch.
    grids, weights = grids.transpose(1, 2).flatten(0, 1), weights.transpose(1, 2).flatten(0, 1)
    levels = values.split([height * width for height, width in shapes], 1)
    sums = []
    for level, (cells, (height, width)) in enumerate(zip(levels, shapes, strict=True)):
        # OpenVINO transposes a map several times faster than it does a list of tokens.
        maps = cells.reshape(-1, height, width, channels).permute(0, 3, 1, 2)
        maps = maps.reshape(-1, channels // heads, height, width).to(grids.dtype)
        points = F.grid_sample(maps, grids[:, :, level], align_corners=False)
        sums.append((points * weights[:, None, :, level]).sum(-1))
    return torch.stack(sums).sum(0).reshape(batch, channels, count).transpose(1, 2)


def _by_lookup(values: Tensor, grids: Tensor, weights: Tensor, shapes: Shapes) -> Tensor:
    """The same, as one weighted sum of the points' four neighbours. A CPU trains it faster."""
    (batch, count, heads), tokens = weights.shape[:3], values.shape[1]
    # The short axes go first, so that each operation runs along a long one.
    xs, ys = grids.flatten(0, 2).permute(3, 1, 2, 0).contiguous()
    weights = weights.flatten(0, 2).permute(1, 2, 0).contiguous()
    cells, shares, start = [], [], 0
    for x, y, weight, (height, width) in zip(xs, ys, weights, shapes, strict=True):
        (columns, across), (rows, down) = _neighbours(x, width), _neighbours(y, height)
        cells.append(((start + rows * width)[:, None] + columns).flatten(0, 2))
        shares.append(((weight * down)[:, None] * across).flatten(0, 2))
        start += height * width

    # The table has a row for each head of each token of each image.
    table = values.reshape(batch * tokens * heads, -1).to(grids.dtype)
    sums = torch.arange(batch * count * heads, device=values.device)
    entries = torch.cat(cells) * heads + (sums // (count * heads) * tokens * heads + sums % heads)
    attended = F.embedding_bag(
        entries.T.contiguous(),
        table,
        mode="sum",
        per_sample_weights=torch.cat(shares).T.contiguous(),
    )
    return attended.reshape(batch, count, -1)


def _neighbours(positions: Tensor, length: int) -> tuple[Tensor, Tensor]:
    """The cells on either side of each position along one axis, and their shares: 0 outside."""
    positions = ((positions + 1) * length - 1) / 2
    before = positions.detach().floor()
    cells, past = torch.stack([before, before + 1]).long(), positions - before
    inside = cells.clamp(0, length - 1)
    return inside, torch.stack([1 - past, past]) * (cells == inside)

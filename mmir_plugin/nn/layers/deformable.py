"""Multi-scale deformable attention (Zhu et al., Deformable DETR) on `grid_sample` alone."""

import math
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn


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

    def forward(
        self, queries: Tensor, boxes: Tensor, tokens: Tensor, shapes: Sequence[tuple[int, int]]
    ) -> Tensor:
        """
        Args:
            queries: N x Q x C.
            boxes: N x Q x 4, as centre and size in 0..1. Sampling runs in their precision.
            tokens: N x T x C, the levels flattened one after another.
            shapes: Each level's height and width.
        """
        batch, count, channels = queries.shape
        layout = (batch, count, self.num_heads, self.num_levels, self.num_points)
        offsets = self.offsets(queries).reshape(*layout, 2)
        weights = self.weights(queries).reshape(*layout[:3], -1).to(boxes.dtype).softmax(-1)
        centres, sizes = boxes[:, :, None, None, None].split(2, -1)
        grids = (2 * centres - 1) + offsets * (sizes / self.num_points)

        # From here on, heads are part of the batch.
        grids = grids.transpose(1, 2).flatten(0, 1)
        weights = weights.reshape(layout).transpose(1, 2).flatten(0, 1)
        levels = self.value(tokens).split([height * width for height, width in shapes], 1)
        sums = []
        for level, (values, (height, width)) in enumerate(zip(levels, shapes, strict=True)):
            # OpenVINO transposes a map several times faster than it does a list of tokens.
            maps = values.reshape(-1, height, width, channels).permute(0, 3, 1, 2)
            maps = maps.reshape(-1, channels // self.num_heads, height, width).to(boxes.dtype)
            points = F.grid_sample(maps, grids[:, :, level], align_corners=False)
            sums.append((points * weights[:, None, :, level]).sum(-1))
        attended = torch.stack(sums).sum(0).reshape(batch, channels, count).transpose(1, 2)
        return self.output(attended.to(queries.dtype))

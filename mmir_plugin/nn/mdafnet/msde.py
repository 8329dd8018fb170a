"""MSDE, the multi-scale differential edge neck (MDAFNet, Eqs. 1 to 8).

Where the paper and the authors' released model differ, this is the release: each scale pools
before its convolution (Eq. 2), and the channel gate adds two sigmoids (Eq. 6).
"""

from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmir_plugin.errors import InputError
from mmir_plugin.nn.layers.conv import ConvNorm, Factory, Norm
from mmir_plugin.nn.layers.peak import extremes
from mmir_plugin.nn.mdafnet.gates import ChannelGate
from mmir_plugin.nn.mdafnet.levels import check_widths, finest_first


class BoxMean(nn.AvgPool2d):
    """The 3x3 mean with zero padding, as a depthwise convolution, which is much faster."""

    def __init__(self) -> None:
        super().__init__(3, stride=1, padding=1)

    def forward(self, x: Tensor) -> Tensor:
        channels = int(x.shape[1])
        ones = torch.ones(channels, 1, 3, 3, dtype=x.dtype, device=x.device)
        return F.conv2d(x, ones, padding=1, groups=channels) / 9


class EdgeModule(nn.Module):
    """Sharpens edges at `width - 1` ever smoother scales, then gates their combination."""

    def __init__(self, channels: int, width: int, *, norm: Norm) -> None:
        super().__init__()
        hidden = channels // 2

        def cbs(in_channels: int) -> ConvNorm:
            return ConvNorm(in_channels, hidden, act=nn.Sigmoid, norm=norm)

        self.project = cbs(channels)
        self.smooth = BoxMean()
        self.scales = nn.ModuleList(cbs(hidden) for _ in range(width - 1))
        self.differentials = nn.ModuleList(cbs(hidden) for _ in range(width - 1))
        self.combine = ConvNorm(hidden * width, channels, act=nn.ReLU, norm=norm)
        self.depthwise = ConvNorm(
            channels, channels, 3, groups=channels, act=nn.LeakyReLU, norm=norm
        )
        self.pointwise = ConvNorm(channels, channels, act=nn.LeakyReLU, norm=norm)
        squeezed = max(channels // 16, 4)
        self.channel_gate = ChannelGate(
            nn.Conv2d(channels, squeezed, 1, bias=False),
            nn.SiLU(),
            nn.Conv2d(squeezed, channels, 1, bias=False),
            nn.Sigmoid(),
        )
        self.spatial_gate = nn.Sequential(
            nn.Conv2d(4, 1, 7, padding=3), nn.SiLU(), nn.Conv2d(1, 1, 1), nn.Sigmoid()
        )

    def forward(self, x: Tensor) -> Tensor:
        edges = [self.project(x)]
        smoothed = self.smooth(edges[0])
        for scale, differential in zip(self.scales, self.differentials, strict=True):
            x = scale(smoothed)
            smoothed = self.smooth(x)
            edges.append(x + differential(x - smoothed))
        combined = self.combine(torch.cat(edges, 1))

        x = self.pointwise(self.depthwise(combined))
        x = x * self.channel_gate(x)
        total = x.sum(1)
        summary = torch.stack([total / x.shape[1], *extremes(x), total], 3)
        summary = summary.permute(0, 3, 1, 2)  # channels-last
        return torch.addcmul(combined, x, self.spatial_gate(summary)) * combined


def _shares(weights: Tensor) -> Tensor:
    weights = weights.clamp(0, 1)
    return weights / weights.sum().clamp_min(1e-8)


class TriplePathFusion(nn.Module):
    """A learned blend of the feature, its product with the edges, and the edges."""

    def __init__(self) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.tensor([0.5, 0.3, 0.2]))

    def forward(self, feature: Tensor, edge: Tensor) -> Tensor:
        own, product, edges = _shares(self.weights)
        return feature * (own + product * edge) + edges * edge


class DualPathFusion(nn.Module):
    """Table IV, row 4: `TriplePathFusion` without the product."""

    def __init__(self) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.tensor([0.5, 0.2]))

    def forward(self, feature: Tensor, edge: Tensor) -> Tensor:
        own, edges = _shares(self.weights)
        return own * feature + edges * edge


class SumFusion(nn.Module):
    """Table IV, row 2."""

    def forward(self, feature: Tensor, edge: Tensor) -> Tensor:
        return feature + edge


class ProductFusion(nn.Module):
    """Table IV, row 3."""

    def forward(self, feature: Tensor, edge: Tensor) -> Tensor:
        return feature * edge


class MSDE(nn.Module):
    """Runs an edge branch beside the backbone and fuses it into the chosen levels.

    Args:
        in_channels: The width of every input map.
        levels: Indices of the maps to fuse, finest first; the others pass through. By default
            all of them, less the image.
        edge_source: `'image'` if the first input is the image, as from `ResBlockEncoder`;
            `'feature'` makes the edge branch read the finest of `levels`.
        width: The number of scales in the edge module (Table III).
        fusion: Makes the module that takes a feature and its edges (Table IV).
    """

    def __init__(
        self,
        in_channels: Sequence[int],
        *,
        levels: Sequence[int] | None = None,
        edge_source: str = "feature",
        width: int = 4,
        fusion: Factory = TriplePathFusion,
        norm: Norm = nn.BatchNorm2d,
    ) -> None:
        super().__init__()
        if edge_source not in ("image", "feature"):
            raise InputError(f"edge_source must be 'image' or 'feature', not {edge_source!r}.")
        if width < 1:
            raise InputError(f"width={width} counts the edge module's scales: give 1 or more.")
        if edge_source == "image" and levels is None:
            levels = range(1, len(in_channels))
        self.in_channels = list(in_channels)
        self.levels = finest_first(in_channels, levels)
        self.source = 0 if edge_source == "image" else self.levels[0]

        # Capped, so that the branch stays light beside a backbone thousands of channels wide.
        edge_widths = [min(16 << rank, 128) for rank in range(len(self.levels))]
        self.stem = ConvNorm(in_channels[self.source], 16, 3, bias=True, act=nn.ReLU, norm=norm)
        self.edges = EdgeModule(16, width, norm=norm)
        self.downs = nn.ModuleList(
            ConvNorm(*widths, 3, stride=2, bias=True, act=nn.ReLU, norm=norm)
            for widths in pairwise(edge_widths)
        )
        self.projections = nn.ModuleList(
            ConvNorm(edge_width, in_channels[level], norm=norm)
            for edge_width, level in zip(edge_widths, self.levels, strict=True)
        )
        self.fusions = nn.ModuleList(fusion() for _ in self.levels)

    def forward(self, features: Sequence[Tensor]) -> tuple[Tensor, ...]:
        check_widths("MSDE", features, self.in_channels)
        if features[self.levels[0]].shape[2] < features[self.levels[-1]].shape[2]:
            raise InputError(f"MSDE needs its finest level first. Set levels={self.levels[::-1]}.")
        outputs = list(features)
        edge = self.edges(self.stem(features[self.source]))
        for rank, level in enumerate(self.levels):
            feature = features[level]
            if rank:
                edge = self.downs[rank - 1](_scaled_for(edge, feature, stride=2))
            else:
                edge = _scaled_for(edge, feature, stride=1)
            outputs[level] = self.fusions[rank](feature, self.projections[rank](edge))
        return tuple(outputs)


def _scaled_for(edge: Tensor, feature: Tensor, *, stride: int) -> Tensor:
    """Resizes the edges, if need be, so that a convolution of `stride` meets the feature's size."""
    size = feature.shape[2:]
    if [(side + stride - 1) // stride for side in edge.shape[2:]] == list(size):
        return edge
    return F.interpolate(edge, [side * stride for side in size], mode="bilinear")

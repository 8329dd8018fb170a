"""The Res-Block U-Net of MSHNet (Liu et al., CVPR 2024), which is MDAFNet's baseline."""

from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmir_plugin.nn.layers.conv import ConvNorm, Norm
from mmir_plugin.nn.layers.peak import peak
from mmir_plugin.nn.layers.resize import resize_like
from mmir_plugin.nn.mdafnet.gates import ChannelGate, mean

CHANNELS = (16, 32, 64, 128, 256)


class ResBlock(nn.Module):
    """Two convolutions, a channel gate and a spatial gate (as in CBAM), plus a shortcut."""

    def __init__(self, in_channels: int, channels: int, *, norm: Norm) -> None:
        super().__init__()
        self.first = ConvNorm(in_channels, channels, 3, bias=True, act=nn.ReLU, norm=norm)
        self.second = ConvNorm(channels, channels, 3, bias=True, norm=norm)
        hidden = max(channels // 16, 1)
        self.channel_gate = ChannelGate(
            nn.Conv2d(channels, hidden, 1, bias=False),
            nn.ReLU(),
            nn.Conv2d(hidden, channels, 1, bias=False),
        )
        self.spatial_gate = nn.Conv2d(2, 1, 7, padding=3, bias=False)
        self.shortcut = (
            nn.Identity()
            if in_channels == channels
            else ConvNorm(in_channels, channels, bias=True, norm=norm)
        )

    def forward(self, x: Tensor) -> Tensor:
        y = self.second(self.first(x))
        y = y * self.channel_gate(y).sigmoid()
        summary = torch.cat([mean(y, (1,)), peak(y, (1,))], 1)
        return torch.addcmul(self.shortcut(x), y, self.spatial_gate(summary).sigmoid()).relu()


def _stage(in_channels: int, channels: int, *, finest: bool, norm: Norm) -> nn.Sequential:
    widths = [in_channels] if finest else [in_channels, channels]
    return nn.Sequential(*(ResBlock(width, channels, norm=norm) for width in widths))


class ResBlockEncoder(nn.Module):
    """Returns the image itself, for MSDE's edge branch, then a feature at each stride from 1."""

    def __init__(
        self,
        in_channels: int = 3,
        channels: Sequence[int] = CHANNELS,
        *,
        norm: Norm = nn.BatchNorm2d,
    ) -> None:
        super().__init__()
        self.stem = nn.Conv2d(in_channels, channels[0], 1)
        self.stages = nn.ModuleList(
            _stage(*widths, finest=level == 0, norm=norm)
            for level, widths in enumerate(pairwise([channels[0], *channels]))
        )
        self.stride = 2 ** (len(channels) - 1)

    def forward(self, image: Tensor) -> tuple[Tensor, ...]:
        outputs, x = [image], self.stem(image)
        for level, stage in enumerate(self.stages):
            x = stage(F.max_pool2d(x, 2) if level else x)
            outputs.append(x)
        return tuple(outputs)


class ResBlockDecoder(nn.Module):
    """Reads the last `len(in_channels)` features; returns the final logits, then the side ones.

    Args:
        prior_bias: Starts every output bias at this logit. A low one, such as -5, spares a
            short schedule from first learning that nearly everything is background.
    """

    def __init__(
        self,
        in_channels: Sequence[int] = CHANNELS,
        *,
        prior_bias: float | None = None,
        norm: Norm = nn.BatchNorm2d,
    ) -> None:
        super().__init__()
        self.stages = nn.ModuleList(
            _stage(skip + deeper, skip, finest=level == 0, norm=norm)
            for level, (skip, deeper) in enumerate(pairwise(in_channels))
        )
        self.sides = nn.ModuleList(nn.Conv2d(width, 1, 1) for width in in_channels[:-1])
        self.final = nn.Conv2d(len(self.sides), 1, 3, padding=1)
        if prior_bias is not None:
            for side in self.sides:
                nn.init.constant_(side.get_parameter("bias"), prior_bias)
            # The final map starts as the mean of the side maps, and so inherits their prior.
            nn.init.zeros_(self.final.weight)
            nn.init.constant_(self.final.weight[:, :, 1, 1], 1 / len(self.sides))
            nn.init.zeros_(self.final.get_parameter("bias"))

    def forward(self, features: Sequence[Tensor]) -> list[Tensor]:
        *skips, x = features[-len(self.stages) - 1 :]
        sides: list[Tensor] = []
        for level in reversed(range(len(skips))):
            x = self.stages[level](torch.cat([skips[level], resize_like(x, skips[level])], 1))
            sides.insert(0, self.sides[level](x))
        full_size = [sides[0], *(resize_like(side, x) for side in sides[1:])]
        return [self.final(torch.cat(full_size, 1)), *sides]

"""SFE-FPN's two blocks for small faces: SPD and CSPO."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmir_plugin.nn.layers.branches import add_centred, total
from mmir_plugin.nn.layers.conv import ConvNorm, Norm, conv_from
from mmir_plugin.nn.sfe_detr.spectral import SpectralGate, wide_depthwise


class SPDConv(nn.Module):
    """Halves a map without dropping a pixel: its 2 x 2 phases become channels (SPD-Conv)."""

    def __init__(self, in_channels: int, out_channels: int, *, norm: Norm = nn.BatchNorm2d) -> None:
        super().__init__()
        self.conv = ConvNorm(4 * in_channels, out_channels, 3, act=nn.SiLU, norm=norm)

    def forward(self, x: Tensor, size: Sequence[int]) -> Tensor:
        """`size` is the output's, since a backbone may round an odd side either way."""
        height, width = size
        cells = _with_size(x, 2 * height, 2 * width).permute(0, 2, 3, 1)
        phases = cells.reshape(-1, height, 2, width, 2, x.shape[1]).permute(0, 1, 3, 4, 2, 5)
        return self.conv(phases.flatten(3).permute(0, 3, 1, 2))


class OmniKernel(nn.Module):
    """The local and large branches: square, strip and point depthwise kernels, added up."""

    def __init__(self, channels: int, size: int = 31) -> None:
        super().__init__()
        self.convs = nn.ModuleList(
            nn.Conv2d(channels, channels, shape, padding="same", groups=channels)
            for shape in ((size, size), (1, size), (size, 1), (1, 1))
        )

    def merged(self) -> tuple[Tensor, Tensor]:
        kernels = [conv.get_parameter("weight") for conv in self.convs]
        return add_centred(kernels), total(conv.get_parameter("bias") for conv in self.convs)

    def forward(self, x: Tensor) -> Tensor:
        kernel, bias = self.merged()
        return wide_depthwise(x, [kernel])[0] + bias[:, None, None].to(x.dtype)

    def fused(self) -> nn.Module:
        return conv_from(*self.merged(), groups=len(self.convs[0].get_parameter("bias")))

    def unseen_macs(self, x: Tensor) -> int:
        return x.numel() * sum(conv.get_parameter("weight")[0].numel() for conv in self.convs)


class DualDomainAttention(nn.Module):
    """The global branch, Eqs. 12 to 14, with OKNet's magnitudes and learnt blend."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.frequency_scale = nn.Conv2d(channels, channels, 1)
        self.channel_scale = nn.Conv2d(channels, channels, 1)
        self.signal = nn.Conv2d(channels, channels, 1)
        self.gate = nn.Conv2d(channels, channels, 1)
        self.spectral = SpectralGate()
        self.alpha = nn.Parameter(torch.zeros(channels, 1, 1))
        self.beta = nn.Parameter(torch.ones(channels, 1, 1))

    def forward(self, x: Tensor) -> Tensor:
        # Eq. 12 scales all of a channel's frequencies alike, so its transforms cancel.
        magnitude, scale = x.abs(), self.frequency_scale(_mean(x)).abs()
        x = magnitude * (scale * self.channel_scale(scale * _mean(magnitude)))
        return self.beta * x + self.alpha * self.spectral(self.signal(x), self.gate(x))


class CSPO(nn.Module):
    """Passes a quarter of the channels through OKNet's omni-kernel module (Figure 8)."""

    def __init__(self, channels: int, *, norm: Norm = nn.BatchNorm2d) -> None:
        super().__init__()
        core = channels // 4
        self.split = [core, channels - core]
        self.mix_in = ConvNorm(channels, channels, act=nn.SiLU, norm=norm)
        self.core_in = nn.Conv2d(core, core, 1)
        self.kernels = OmniKernel(core)
        self.attention = DualDomainAttention(core)
        self.core_out = nn.Conv2d(core, core, 1)
        self.mix_out = ConvNorm(channels, channels, act=nn.SiLU, norm=norm)

    def forward(self, x: Tensor) -> Tensor:
        core, passed = self.mix_in(x).split(self.split, dim=1)
        inner = F.gelu(self.core_in(core))
        core = self.core_out(F.relu(core + self.kernels(inner) + self.attention(inner)))
        return self.mix_out(torch.cat([core, passed], dim=1))


def _with_size(x: Tensor, height: int, width: int) -> Tensor:
    """Cropped, or padded by one cell of zeros, at the bottom and right."""
    if x.shape[2:] == (height, width):
        return x
    return F.pad(x, (0, 1, 0, 1))[..., :height, :width]


def _mean(x: Tensor) -> Tensor:
    return x.mean((2, 3), keepdim=True)

"""DAFE, the dual-domain adaptive feature enhancement neck (MDAFNet, Eqs. 9 to 14).

Where the paper and the authors' released model differ, this is the release: AFM ends in a
per-channel blend with its own input, and the two weights of Eq. 14 are scalars.
"""

from collections.abc import Sequence
from typing import cast

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmir_plugin.errors import InputError
from mmir_plugin.nn.layers.conv import ConvNorm, Factory, Norm
from mmir_plugin.nn.layers.depthwise import depthwise
from mmir_plugin.nn.layers.wavelet import Wavelet
from mmir_plugin.nn.mdafnet.levels import check_widths, finest_first

INPUT_SHARES = (0.9, 0.85, 0.7, 0.6)  # where Eq. 14's alpha starts, finest level first


def _trains_channels_last(x: Tensor) -> bool:
    """Then the gradient of a kernel over 3 wide is several times faster through `depthwise`."""
    return x.requires_grad and x.stride(1) == 1


class _DepthwiseConv(nn.Conv2d):
    def __init__(self, channels: int, size: int) -> None:
        super().__init__(channels, channels, size, padding=size // 2, groups=channels)

    def forward(self, x: Tensor) -> Tensor:
        if self.kernel_size[1] <= 3 or not _trains_channels_last(x):
            return super().forward(x)
        y = depthwise(x, self.weight)
        return y + cast(Tensor, self.bias).to(y.dtype)[:, None, None]


class MSKP(nn.Module):
    """Multi-scale kernel perception: separable convolutions of 3, 5 and 7 in series."""

    def __init__(self, channels: int, *, norm: Norm = nn.BatchNorm2d) -> None:
        super().__init__()
        self.layers = nn.Sequential()
        for size in (3, 5, 7):
            self.layers.append(_DepthwiseConv(channels, size))
            self.layers.append(ConvNorm(channels, channels, act=nn.SiLU, norm=norm))

    def forward(self, x: Tensor) -> Tensor:
        return x + self.layers(x)


class PlainPerception(nn.Sequential):
    """Table V's stand-in for MSKP: one ordinary convolution."""

    def __init__(self, channels: int, *, norm: Norm = nn.BatchNorm2d) -> None:
        super().__init__(ConvNorm(channels, channels, 3, bias=True, act=nn.GELU, norm=norm))


class AFM(nn.Module):
    """Adaptive frequency modulation: reweights strip means and what they leave (Eqs. 12, 13)."""

    def __init__(self, channels: int, *, strip: int = 7) -> None:
        super().__init__()
        if strip < 1 or strip % 2 == 0:
            raise InputError(f"strip={strip} has no centre pixel: give an odd length, such as 7.")
        self.strip = strip
        self.row_low = nn.Parameter(torch.zeros(channels, 1, 1))
        self.row_high = nn.Parameter(torch.zeros(channels, 1, 1))
        self.column_low = nn.Parameter(torch.zeros(channels, 1, 1))
        self.column_high = nn.Parameter(torch.zeros(channels, 1, 1))
        self.input_gain = nn.Parameter(torch.ones(channels, 1, 1))
        self.output_gain = nn.Parameter(torch.zeros(channels, 1, 1))

    def forward(self, x: Tensor) -> Tensor:
        y = self._along_rows(_mirrored(x, self.strip // 2))
        column = self._taps(self.column_low, self.column_high) * self.output_gain
        channels = len(column)  # the kernels' shapes are spelt out, as ONNX needs them
        y = F.conv2d(y, column.reshape(channels, 1, self.strip, 1), groups=channels)
        return torch.addcmul(y, x, self.input_gain.to(y.dtype))

    def _along_rows(self, x: Tensor) -> Tensor:
        channels, margin = len(self.row_low), self.strip // 2
        kernel = self._taps(self.row_low, self.row_high).reshape(channels, 1, 1, self.strip)
        if _trains_channels_last(x):
            return depthwise(x, kernel).narrow(3, margin, x.shape[3] - 2 * margin)
        return F.conv2d(x, kernel, groups=channels)

    def _taps(self, low: Tensor, high: Tensor) -> Tensor:
        """`low * mean + (high + 1) * (x - mean)` as a depthwise filter along the strip."""
        margin = self.strip // 2
        return (low - high - 1) / self.strip + F.pad(high + 1, (margin, margin))


def _mirrored(x: Tensor, margin: int) -> Tensor:
    """Pads by reflection. A map too small for that, as a stock backbone's can be, is repeated."""
    fits = (x.shape[2] > margin) & (x.shape[3] > margin)
    if not torch.jit.is_tracing():
        return F.pad(x, (margin,) * 4, mode="reflect" if fits else "replicate")
    # A trace would freeze that choice, so an export pads twice, once by nothing.
    reflected = fits.long() * margin  # type: ignore[attr-defined]
    return F.pad(F.pad(x, (reflected,) * 4, "reflect"), (margin - reflected,) * 4, "replicate")


class AdaptiveResidual(nn.Module):
    """Eq. 14: a learned blend of the input and its enhanced form."""

    def __init__(self, input_share: float) -> None:
        super().__init__()
        self.weights = nn.Parameter(torch.tensor([input_share, 1 - input_share]))

    def forward(self, x: Tensor, enhanced: Tensor) -> Tensor:
        alpha, beta = self.weights.clamp(0, 1)
        return alpha * x + beta * enhanced


class WaveletDomain(nn.Module):
    """Runs `inner` on a mix of the four wavelet bands, and transforms back (Eqs. 9 to 11)."""

    def __init__(self, channels: int, wavelet: str, inner: nn.Module, *, norm: Norm) -> None:
        super().__init__()
        self.wavelet = Wavelet(wavelet)
        self.reduce = ConvNorm(4 * channels, channels, bias=True, act=nn.GELU, norm=norm)
        self.inner = inner
        self.expand = ConvNorm(channels, 4 * channels, bias=True, act=nn.GELU, norm=norm)

    def forward(self, x: Tensor) -> Tensor:
        height, width = x.shape[2:]
        if torch.jit.is_tracing() or height % 2 or width % 2:  # an export may meet odd sides later
            even = F.pad(x, (0, width % 2, 0, height % 2), mode="replicate")
            return self._through_bands(even)[..., :height, :width]
        return self._through_bands(x)

    def _through_bands(self, x: Tensor) -> Tensor:
        mix, *norm_and_activation = self.reduce.children()
        x = self.wavelet(x, mix.weight, mix.bias)
        for layer in norm_and_activation:
            x = layer(x)
        return self.wavelet.inverse(self.expand(self.inner(x)))

    def unseen_macs(self, x: Tensor) -> int:
        """The convolution of `reduce`, which runs inside the transform."""
        batch, channels, height, width = x.shape
        return batch * ((height + 1) // 2) * ((width + 1) // 2) * 4 * channels**2


class DAFEBlock(nn.Module):
    """DAFE at one level. Without a `residual` module the two terms are simply added."""

    def __init__(
        self, perception: nn.Module, modulation: nn.Module, residual: nn.Module | None
    ) -> None:
        super().__init__()
        self.perception, self.modulation, self.residual = perception, modulation, residual

    def forward(self, x: Tensor) -> Tensor:
        enhanced = self.modulation(self.perception(x))
        return x + enhanced if self.residual is None else self.residual(x, enhanced)


class DAFE(nn.Module):
    """Enhances the chosen levels in the wavelet domain and by strip frequency modulation.

    Args:
        in_channels: The width of every input map.
        levels: Indices of the maps to enhance, finest first; the others pass through.
        wavelet: An orthogonal wavelet's name in PyWavelets. `None` runs `perception` on the
            full-size map instead.
        perception: Makes the block that runs on the mixed bands, from `(channels, norm=)`.
        modulation: Makes the block that follows, from `(channels)`; `None` leaves it out.
        residual: Makes the final blend, from the input's first share; `None` adds the two.
    """

    def __init__(
        self,
        in_channels: Sequence[int],
        *,
        levels: Sequence[int] | None = None,
        wavelet: str | None = "haar",
        perception: Factory = MSKP,
        modulation: Factory | None = AFM,
        residual: Factory | None = AdaptiveResidual,
        norm: Norm = nn.BatchNorm2d,
    ) -> None:
        super().__init__()
        self.in_channels = list(in_channels)
        self.levels = finest_first(in_channels, levels)
        self.blocks = nn.ModuleList()
        for rank, level in enumerate(self.levels):
            channels, share = in_channels[level], INPUT_SHARES[min(rank, len(INPUT_SHARES) - 1)]
            inner = perception(channels, norm=norm)
            block = DAFEBlock(
                WaveletDomain(channels, wavelet, inner, norm=norm) if wavelet else inner,
                modulation(channels) if modulation else nn.Identity(),
                residual(share) if residual else None,
            )
            self.blocks.append(block)

    def forward(self, features: Sequence[Tensor]) -> tuple[Tensor, ...]:
        check_widths("DAFE", features, self.in_channels)
        outputs = list(features)
        for level, block in zip(self.levels, self.blocks, strict=True):
            outputs[level] = block(features[level])
        return tuple(outputs)

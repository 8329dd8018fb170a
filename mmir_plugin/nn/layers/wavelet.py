"""One level of the two-dimensional orthogonal wavelet transform."""

import numpy as np
import pywt
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmir_plugin.errors import InputError

# Up to here a dense kernel, though mostly zeros, beats a grouped one and the reordering it needs.
_MOST_DENSE_BANDS = 512


class Wavelet(nn.Module):
    """`pywt.dwt2(mode='periodization')` and its inverse, on maps with even sides.

    The four bands are stacked one after another along the channels: approximation, then
    horizontal, vertical and diagonal detail.
    """

    taps: Tensor

    def __init__(self, name: str = "haar") -> None:
        super().__init__()
        if name not in pywt.wavelist(kind="discrete") or not pywt.Wavelet(name).orthogonal:
            raise InputError(
                f"{name!r} is not an orthogonal wavelet. Use 'haar', or a name such as 'db2', "
                "'sym4' or 'coif1' from pywt.wavelist()."
            )
        low, high = pywt.Wavelet(name).filter_bank[2:]
        pairs = (low, low), (high, low), (low, high), (high, high)
        taps = np.stack([np.outer(down, across) for down, across in pairs])[:, None]
        self.register_buffer("taps", torch.tensor(taps, dtype=torch.float32), persistent=False)
        self.length = len(low)

    def forward(self, x: Tensor, mix: Tensor | None = None, bias: Tensor | None = None) -> Tensor:
        """The bands, or a 1x1 convolution `mix` of them, as one strided convolution."""
        if mix is None:
            mix = torch.eye(4 * int(x.shape[1]), dtype=x.dtype, device=x.device)
        return F.conv2d(_wrap(x, self.length // 2 - 1), self._kernel(mix), bias, stride=2)

    def inverse(self, bands: Tensor) -> Tensor:
        count = int(bands.shape[1])  # a constant even when traced: ONNX needs the kernel's shape
        margin = self.length // 4
        overhang = 2 * margin + self.length // 2 - 1
        bands, groups = _wrap(bands, margin), 1
        if count <= _MOST_DENSE_BANDS:
            kernel = self._kernel(torch.eye(count, dtype=bands.dtype, device=bands.device))
        else:
            groups = count // 4
            bands = bands[:, torch.arange(count, device=bands.device).view(4, -1).T.flatten()]
            kernel = self.taps.repeat(groups, 1, 1, 1).to(bands.dtype)
        return F.conv_transpose2d(bands, kernel, stride=2, padding=overhang, groups=groups)

    def _kernel(self, mix: Tensor) -> Tensor:
        by_band = mix.reshape(int(mix.shape[0]), 4, int(mix.shape[1]) // 4, 1, 1)
        return (by_band * self.taps.to(mix.dtype)).sum(1)


def _wrap(x: Tensor, margin: int) -> Tensor:
    """Periodic padding that, unlike `F.pad`, may be wider than the map."""
    for dim in (2, 3) if margin else ():
        size = x.shape[dim]
        x = x.index_select(dim, torch.arange(-margin, size + margin, device=x.device) % size)
    return x

"""One level of the two-dimensional orthogonal wavelet transform."""

import numpy as np
import pywt
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmir_plugin.errors import InputError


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

    def forward(self, x: Tensor) -> Tensor:
        channels = int(x.shape[1])  # a constant even when traced: ONNX needs the kernel's shape
        taps = self.taps.repeat(channels, 1, 1, 1).to(x.dtype)
        bands = F.conv2d(_wrap(x, self.length // 2 - 1), taps, stride=2, groups=channels)
        return _regroup(bands, channels, 4)

    def inverse(self, bands: Tensor) -> Tensor:
        channels = int(bands.shape[1]) // 4
        taps = self.taps.repeat(channels, 1, 1, 1).to(bands.dtype)
        bands = _regroup(bands, 4, channels)
        margin = self.length // 4
        overhang = 2 * margin + self.length // 2 - 1
        return F.conv_transpose2d(
            _wrap(bands, margin), taps, stride=2, padding=overhang, groups=channels
        )


def _regroup(x: Tensor, groups: int, members: int) -> Tensor:
    """Orders grouped channels by member. With `unflatten`, an export would keep its traced size."""
    batch, _, height, width = x.shape
    grouped = x.reshape(batch, groups, members, height, width)
    return grouped.transpose(1, 2).reshape(batch, groups * members, height, width)


def _wrap(x: Tensor, margin: int) -> Tensor:
    """Periodic padding that, unlike `F.pad`, may be wider than the map."""
    for dim in (2, 3) if margin else ():
        size = x.shape[dim]
        x = x.index_select(dim, torch.arange(-margin, size + margin, device=x.device) % size)
    return x

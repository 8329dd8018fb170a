"""Bilinear resizing with aligned corners."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.compiler import is_compiling


def resize_like(x: Tensor, other: Tensor) -> Tensor:
    size = list(other.shape[2:])
    return _WithNativeGradient.apply(x, size) if is_compiling() else _resize(x, size)


def _resize(x: Tensor, size: list[int]) -> Tensor:
    return F.interpolate(x, size, mode="bilinear", align_corners=True)


class _WithNativeGradient(torch.autograd.Function):
    """The compiler's own gradient is a scatter, several times slower than PyTorch's kernel."""

    @staticmethod
    def forward(context: Any, x: Tensor, size: list[int]) -> Tensor:
        context.sizes = size, list(x.shape)
        return _resize(x, size).to(x.dtype)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        gradient = gradient.contiguous(memory_format=torch.channels_last)
        return torch.ops.aten.upsample_bilinear2d_backward(gradient, *context.sizes, True), None

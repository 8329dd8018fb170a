"""A maximum whose gradient survives compiling."""

from typing import Any

import torch
from torch import Tensor
from torch.compiler import is_compiling


def peak(x: Tensor, dims: tuple[int, ...]) -> Tensor:
    """`x.amax(dims, keepdim=True)`."""
    return _Peak.apply(x, dims) if is_compiling() else x.amax(dims, keepdim=True)


def extremes(x: Tensor) -> tuple[Tensor, Tensor]:
    """The highest and the lowest channel at each place of an N x C x H x W map."""
    if is_compiling():
        return peak(x, (1,))[:, 0], -peak(-x, (1,))[:, 0]
    return x.amax(1), x.amin(1)


class _Peak(torch.autograd.Function):
    """Shares the gradient among the values that are within rounding of the maximum.

    PyTorch shares it among those that equal it. Fused kernels round the maximum to bfloat16 and
    not always the values, so none may, and the share is 0 / 0.
    """

    @staticmethod
    def forward(context: Any, x: Tensor, dims: tuple[int, ...]) -> Tensor:
        highest = x.amax(dims, keepdim=True)
        context.save_for_backward(x, highest)
        context.dims = dims
        return highest

    @staticmethod
    def backward(context: Any, upstream: Tensor) -> tuple[Tensor, None]:
        x, highest = context.saved_tensors
        near = (x >= highest - highest.abs() * torch.finfo(x.dtype).eps).float()
        share = upstream / near.sum(context.dims, keepdim=True).clamp_min(1)
        return (near * share).to(x.dtype), None

"""Depthwise convolution with a backward pass that is quick on a CPU.

There, PyTorch's gradient for a depthwise kernel takes up to 50 times as long as the forward pass.
But both gradients are depthwise convolutions themselves, so they can run as forward passes.
"""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmir_plugin.nn.layers.conv import ConvNorm, Norm


def depthwise(x: Tensor, kernel: Tensor, dilation: int = 1) -> Tensor:
    """The same-padded convolution of `x` with a C x 1 x odd x odd kernel."""
    if x.is_cpu and torch.is_grad_enabled():
        return _Depthwise.apply(_channels_last(x), kernel, dilation)
    return _convolve(x, kernel, dilation)


class DepthwiseNorm(ConvNorm):
    """A depthwise `ConvNorm` that trains through `depthwise`."""

    def __init__(
        self,
        channels: int,
        kernel_size: int,
        *,
        dilation: int = 1,
        act: Callable[[], nn.Module] = nn.Identity,
        norm: Norm = nn.BatchNorm2d,
    ) -> None:
        super().__init__(
            channels, channels, kernel_size, dilation=dilation, groups=channels, act=act, norm=norm
        )

    def forward(self, x: Tensor) -> Tensor:
        if not x.requires_grad:
            return super().forward(x)
        return self.act(self.norm(depthwise(x, self.conv.weight, self.conv.dilation[0])))

    fused = ConvNorm.fused


class _Depthwise(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, x: Tensor, kernel: Tensor, dilation: int) -> Tensor:
        context.save_for_backward(x, kernel)
        context.dilation = dilation
        return _convolve(x, kernel, dilation)

    @staticmethod
    def backward(context: Any, upstream: Tensor) -> tuple[Tensor, Tensor, None]:
        (x, kernel), dilation = context.saved_tensors, context.dilation
        upstream = _channels_last(upstream)  # its type is the one that autocast chose
        for_input = _convolve(upstream, kernel.flip(2, 3).to(upstream.dtype), dilation)

        # Each channel of each image is convolved with its own upstream gradient as the kernel.
        batch, channels, height, width = x.shape
        rows, columns = _padding(kernel, dilation)
        cells = x.to(upstream.dtype).permute(2, 3, 0, 1)  # H x W x N x C
        cells = F.pad(cells, (0, 0, 0, 0, columns, columns, rows, rows))
        planes = cells.flatten(2)[None].permute(0, 3, 1, 2)
        filters = upstream.reshape(batch * channels, 1, height, width)
        per_image = F.conv2d(planes, filters, stride=dilation, groups=batch * channels)
        for_kernel = per_image.reshape(batch, *kernel.shape).sum(0, dtype=kernel.dtype)
        # DDP wants the kernel's own strides, even along an axis of one.
        return for_input.to(x.dtype), torch.empty_like(kernel).copy_(for_kernel), None


def _convolve(x: Tensor, kernel: Tensor, dilation: int) -> Tensor:
    return F.conv2d(x, kernel, None, 1, _padding(kernel, dilation), dilation, kernel.shape[0])


def _padding(kernel: Tensor, dilation: int) -> tuple[int, int]:
    return dilation * (kernel.shape[2] // 2), dilation * (kernel.shape[3] // 2)


def _channels_last(x: Tensor) -> Tensor:
    return x.contiguous(memory_format=torch.channels_last)

"""Pieces for writing the paper's equations plainly, and blocks with nothing left at its default."""

import torch
import torch.nn.functional as F
from torch import nn

SIZES = [(14, 14), (9, 23), (2, 3)]


def seasoned(module):
    """In float64 and eval mode, with uneven statistics, scales and shifts."""
    module = module.double().eval()
    with torch.no_grad():
        for layer in module.modules():
            if isinstance(layer, nn.BatchNorm2d):
                layer.running_mean.normal_(0, 0.3)
                layer.running_var.uniform_(0.5, 2)
        for name, parameter in module.named_parameters():
            if parameter.ndim == 1 or name.endswith(("alpha", "beta")):
                parameter.add_(torch.randn_like(parameter), alpha=0.3)
    return module


def noise(channels, size):
    return torch.randn(2, channels, *size, dtype=torch.float64, requires_grad=True)


def assert_same(actual, expected):
    torch.testing.assert_close(actual, expected, rtol=1e-9, atol=1e-9)


def assert_follows(block, equation, x):
    """The same output, and the same gradient for the input and every parameter."""
    actual, expected = block(x), equation(block, x)
    assert_same(actual, expected)
    leaves, upstream = [x, *block.parameters()], torch.randn_like(actual)
    assert_same(*(torch.autograd.grad(y, leaves, upstream) for y in (actual, expected)))


def cb(layer, x, dilation=1):
    """A `ConvNorm`'s convolution and normalisation, without its activation."""
    kernel = layer.conv.weight
    groups = x.shape[1] // kernel.shape[1]
    return layer.norm(F.conv2d(x, kernel, padding="same", dilation=dilation, groups=groups))


def cbs(layer, x, dilation=1):
    return F.silu(cb(layer, x, dilation))


def attend(queries, keys, values, head_width):
    """Attention on N x C x L arrays, one head at a time."""
    heads = zip(*(t.split(head_width, dim=1) for t in (queries, keys, values)), strict=True)
    return torch.cat([v @ (k.mT @ q / head_width**0.5).softmax(1) for q, k, v in heads], dim=1)


def gap(x):
    return F.adaptive_avg_pool2d(x, 1)

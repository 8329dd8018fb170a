"""The deployed form of a network: BatchNorms folded and parallel branches merged."""

import copy

import torch
from torch import nn


def deployed[Network: nn.Module](network: Network) -> Network:
    """A copy in eval mode that computes the same function with fewer operations.

    Each block offers its faster form through a `fused()` method. A subclass that merely inherits
    the method is left alone, since its `forward` may do something else.
    """
    with torch.no_grad():
        return _fuse(copy.deepcopy(network).eval()).eval()  # type: ignore[return-value]


def _fuse(module: nn.Module) -> nn.Module:
    if fused := vars(type(module)).get("fused"):
        module = fused(module)
    for name, child in module.named_children():
        setattr(module, name, _fuse(child))
    return module

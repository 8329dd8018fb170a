"""The partly folded form of a detector, whose counts compare with the paper's tables."""

import copy

import torch
from torch import nn

from mmir_plugin.nn.layers.branches import Branches
from mmir_plugin.nn.layers.conv import ConvNorm
from mmir_plugin.nn.sfe_detr.large_kernels import WideAndSmall

RULE = (
    "deployed_parameters and gflops (twice the multiply-accumulates) follow the paper's tables: in "
    "the backbone and neck, a BatchNorm is folded into the convolution before it and Rep and DR "
    "branches are merged, while the IS input BatchNorm, shift-wise convolution, CSPO's four "
    "kernels and the head count as trained. Testing folds and merges those too, which leaves "
    "running_parameters"
)


def as_published(detector: nn.Module) -> nn.Module:
    """A copy in eval mode, folded only as far as `RULE` says."""
    detector = copy.deepcopy(detector).eval()
    with torch.no_grad():
        for name, part in detector.named_children():
            if name in ("backbone", "neck"):
                _fold(part)
    return detector


def _fold(module: nn.Module) -> None:
    for name, child in module.named_children():
        if isinstance(child, ConvNorm | Branches):
            setattr(module, name, child.fused())
        elif not isinstance(child, WideAndSmall):
            _fold(child)

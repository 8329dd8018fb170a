"""Parameters and multiply-accumulates, counted as the papers count them (with thop)."""

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor, nn

RULE = (
    "Multiply-accumulates by thop's rule: convolution and linear modules without their biases; "
    "per output element, 4 for BatchNorm and LayerNorm, 1 for average pooling and nearest "
    "upsampling, 11 for bilinear upsampling. Whatever is not such a module counts 0: activations, "
    "attention products, all of nn.MultiheadAttention, wavelets, FFTs and sampling. A layer that "
    "runs as faster, equivalent algebra counts as the layer."
)


def count_parameters(module: nn.Module) -> int:
    """Frozen parameters count, shared ones count once, and buffers do not."""
    return sum(parameter.numel() for parameter in module.parameters())


def count_macs(module: nn.Module, run: Callable[[], object]) -> int:
    """What the layers of `module` compute, by `RULE`, during one call of `run`.

    A block that computes a layer without calling a module states its cost in `unseen_macs`, which
    takes the arguments of its `forward`.
    """
    macs = []

    def record(layer: nn.Module, inputs: tuple[Tensor, ...], output: Any) -> None:
        macs.append(_macs(layer, inputs, output))
        if unseen_macs := getattr(layer, "unseen_macs", None):
            macs.append(unseen_macs(*inputs))

    with ExitStack() as hooks, torch.no_grad():
        for layer in module.modules():
            hooks.enter_context(layer.register_forward_hook(record))
        run()
    return sum(macs)


def _macs(layer: nn.Module, inputs: tuple[Tensor, ...], output: Any) -> int:
    match layer:
        case nn.Conv1d() | nn.Conv2d() | nn.Linear():
            return output.numel() * layer.weight[0].numel()
        case nn.ConvTranspose2d():
            return inputs[0].numel() * layer.weight[0].numel()
        case nn.modules.batchnorm._BatchNorm() | nn.LayerNorm():
            return 4 * output.numel()
        case nn.AvgPool2d() | nn.Upsample(mode="nearest"):
            return output.numel()
        case nn.Upsample(mode="bilinear"):
            return 11 * output.numel()
    return 0

"""Mixed precision without CUDA, where mmengine's `AmpOptimWrapper` refuses to run."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from mmengine.optim import OptimWrapper
from mmengine.registry import OPTIM_WRAPPERS
from torch import nn

from mmir_plugin.nn.hardware import has_bfloat16

logger = logging.getLogger(__name__)


def can_autocast(device: torch.device) -> bool:
    """Whether half precision pays here. If it does not, the log says that --amp is ignored."""
    if device.type == "cuda" or has_bfloat16(device):
        return True
    lack = "mmengine has no mixed precision on Apple's GPU"
    if device.type == "cpu":
        lack = "PyTorch finds no bfloat16 unit on this CPU"
    logger.warning("--amp is ignored: %s.", lack)
    return False


def wrapper_for(device: torch.device, config: dict) -> dict:
    """An `optim_wrapper` config whose mixed precision, if it has any, suits the device."""
    if config.get("type") != "AmpOptimWrapper" or device.type == "cuda":
        return config
    kept = {name: value for name, value in config.items() if name not in ("loss_scale", "dtype")}
    return kept | {"type": "CPUAmpOptimWrapper" if can_autocast(device) else "OptimWrapper"}


@OPTIM_WRAPPERS.register_module()
class CPUAmpOptimWrapper(OptimWrapper):
    """Runs the forward pass in bfloat16, whose range needs no loss scaling."""

    @contextmanager
    def optim_context(self, model: nn.Module) -> Iterator[None]:
        with super().optim_context(model), torch.autocast("cpu", torch.bfloat16):
            yield

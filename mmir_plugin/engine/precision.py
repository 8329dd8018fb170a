"""Mixed precision on a CPU, which mmengine's `AmpOptimWrapper` refuses."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from mmengine.optim import OptimWrapper
from mmengine.registry import OPTIM_WRAPPERS
from torch import nn

from mmir_plugin.nn.hardware import cpu_has_bfloat16

logger = logging.getLogger(__name__)


def can_autocast() -> bool:
    """Whether half precision pays here. Emulated bfloat16 can be 100 times slower than float32."""
    if torch.cuda.is_available() or cpu_has_bfloat16():
        return True
    logger.warning("--amp is ignored: PyTorch finds no bfloat16 unit on this CPU.")
    return False


@OPTIM_WRAPPERS.register_module()
class CPUAmpOptimWrapper(OptimWrapper):
    """Runs the forward pass in bfloat16, whose range needs no loss scaling."""

    @contextmanager
    def optim_context(self, model: nn.Module) -> Iterator[None]:
        with super().optim_context(model), torch.autocast("cpu", torch.bfloat16):
            yield

"""Fixes that OpenMMLab needs on today's PyTorch. Each applies only where its fault is present."""

import importlib.util
from typing import Any

import numpy as np
import torch
from mmcv.utils import ext_loader
from mmengine.logging import HistoryBuffer

from mmir_plugin.engine.ops import StandIn
from mmir_plugin.errors import InputError


def has_compiled_ops() -> bool:
    return importlib.util.find_spec("mmcv._ext") is not None


def apply() -> None:
    if not has_compiled_ops():
        _stand_in_for_compiled_ops()
    if torch.torch_version.TorchVersion(torch.__version__) >= "2.6":
        _allow_mmengine_checkpoints()


def _stand_in_for_compiled_ops() -> None:
    ext_loader.load_ext = lambda name, functions: StandIn()
    attention = importlib.import_module("mmcv.ops.multi_scale_deform_attn")
    # This flag alone sends CUDA tensors to the compiled op instead of mmcv's own PyTorch one.
    vars(attention)["IS_CUDA_AVAILABLE"] = False


def _allow_mmengine_checkpoints() -> None:
    """Lets `weights_only` loading read the log history that mmengine's own Runner saves."""
    rebuild_array, rebuild_scalar = np.empty(0).__reduce__()[0], np.float64().__reduce__()[0]
    allowed: list[Any] = [HistoryBuffer, np.ndarray, np.dtype, (_statistic, "builtins.getattr")]
    allowed += [type(np.dtype(code)) for code in "?bBhHiIlLqQefd"]
    for module in ("numpy.core.multiarray", "numpy._core.multiarray"):
        allowed += [(rebuild_array, f"{module}._reconstruct"), (rebuild_scalar, f"{module}.scalar")]
    torch.serialization.add_safe_globals(allowed)


def _statistic(owner: Any, name: str) -> Any:
    """Stands in for `getattr`, which would let a checkpoint reach anything at all."""
    if owner is not HistoryBuffer or name not in ("min", "max", "mean", "current"):
        raise InputError(f"The checkpoint asks for the attribute {name!r}, which is not allowed.")
    return getattr(HistoryBuffer, name)

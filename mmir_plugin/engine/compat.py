"""Fixes that OpenMMLab needs on today's PyTorch. Each applies only where its fault is present."""

import importlib.util
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from mmcv.utils import ext_loader
from mmengine.logging import HistoryBuffer

from mmir_plugin.errors import InputError


def has_compiled_ops() -> bool:
    return importlib.util.find_spec("mmcv._ext") is not None


def apply() -> None:
    if not has_compiled_ops():
        ext_loader.load_ext = lambda name, functions: _MissingOps()
    if torch.torch_version.TorchVersion(torch.__version__) >= "2.6":
        _allow_mmengine_checkpoints()


class _MissingOps:
    """Lets `mmcv.ops`, and so the toolboxes' models, import without the compiled extension."""

    def __getattr__(self, name: str) -> Callable[..., Any]:
        if name.startswith("__"):
            raise AttributeError(name)

        def missing(*args: Any, **kwargs: Any) -> None:
            raise InputError(
                f"This model calls mmcv's compiled op {name!r}, which mmcv-lite lacks. "
                "Install mmcv 2.1 with its ops, for instance conda-forge's build."
            )

        return missing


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

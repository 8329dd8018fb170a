"""Fixes that OpenMMLab needs on today's Python, setuptools and PyTorch."""

import importlib
from functools import partial
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import mmengine.config.config
import mmengine.hub.hub
import mmengine.utils
import numpy as np
import torch
from mmcv.utils import ext_loader
from mmengine.logging import HistoryBuffer
from mmengine.runner import checkpoint
from mmengine.utils import package_utils
from mmengine.utils.dl_utils import misc

from mmir_plugin.engine.compat.ops import StandIn
from mmir_plugin.errors import InputError


def has_compiled_ops() -> bool:
    return find_spec("mmcv._ext") is not None


def apply() -> None:
    _replace_find_loader()
    _replace_pkg_resources()
    if not has_compiled_ops():
        _stand_in_for_compiled_ops()
    _allow_mmengine_checkpoints()
    # As released, it unpickles a download without the guard.
    vars(checkpoint)["load_url"] = partial(torch.hub.load_state_dict_from_url, weights_only=True)
    vars(mmengine.config.config)["open"] = _open_past_bom


def _open_past_bom(file: Any, mode: str = "r", **options: Any) -> Any:
    """Python reads a program that starts with a byte-order mark, but mmengine would not."""
    if mode == "r":
        options["encoding"] = "utf-8-sig"
    return Path(file).open(mode, **options)


def _replace_find_loader() -> None:
    """Python 3.14 removed it. These two modules ask it only whether `mmcv._ext` exists."""
    for module in (misc, ext_loader):
        vars(module)["pkgutil"] = SimpleNamespace(find_loader=find_spec)


def _replace_pkg_resources() -> None:
    """setuptools 82 removed it. mmengine uses it to find a `_base_` such as `mmdet::...`."""
    replacements = {"is_installed": _is_installed, "get_installed_path": _installed_path}
    for module in (package_utils, mmengine.utils, mmengine.config.config, mmengine.hub.hub):
        vars(module).update(
            {name: new for name, new in replacements.items() if name in dir(module)}
        )


def _is_installed(package: str) -> bool:
    return _folder_of(package) is not None


def _installed_path(package: str) -> str:
    if (folder := _folder_of(package)) is None:
        raise metadata.PackageNotFoundError(package)
    return str(folder)


def _folder_of(package: str) -> Path | None:
    """`package` is a module's name, or that of a distribution, as mmsegmentation is of mmseg."""
    listings = (found.read_text("top_level.txt") for found in metadata.distributions(name=package))
    for module in (package, *" ".join(filter(None, listings)).split()):
        if (spec := find_spec(module)) and spec.origin:
            return Path(spec.origin).parent
    return None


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

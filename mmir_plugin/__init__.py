"""Small-target detection for OpenMMLab. Importing this registers every part."""

import importlib
import importlib.util
import sys
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mmir_plugin.errors import InputError, listing

if TYPE_CHECKING:
    from mmir_plugin.apis.model import load_model
    from mmir_plugin.apis.predict import predict
    from mmir_plugin.apis.track import track
    from mmir_plugin.inference.model import Model
    from mmir_plugin.inference.results import Detection, Prediction, Target, TrackedFrame

__all__ = [
    "Detection",
    "InputError",
    "Model",
    "Prediction",
    "Target",
    "TrackedFrame",
    "config_path",
    "load_model",
    "predict",
    "register",
    "track",
]

# Imported on demand, so that the command starts without NumPy.
_HOMES = {
    "load_model": "apis.model",
    "predict": "apis.predict",
    "track": "apis.track",
    "Model": "inference.model",
    **dict.fromkeys(("Detection", "Prediction", "Target", "TrackedFrame"), "inference.results"),
}
_ADAPTERS = {"mmseg": "mmir_plugin.seg", "mmdet": "mmir_plugin.det"}


def register() -> None:
    """Registers our parts with whichever toolboxes are installed."""
    for toolbox, adapter in _ADAPTERS.items():
        if importlib.util.find_spec(toolbox) is None:
            continue
        try:
            importlib.import_module("mmir_plugin.engine")
            importlib.import_module(adapter)
        # The toolboxes assert their versions. One that is broken must not take the other down.
        except (ImportError, AssertionError) as error:
            warnings.warn(f"{toolbox} is installed but does not import: {error}", stacklevel=2)


def config_path(name: str) -> str:
    """The path of a shipped config, such as `'mdafnet/mdafnet_irstd1k.py'`."""
    package = Path(__file__).parent
    folder = package / "configs" if (package / "configs").is_dir() else package.parent / "configs"
    if not (folder / name).is_file():
        shipped = sorted(path.relative_to(folder) for path in folder.glob("[!_]*/*.py"))
        raise InputError(f"There is no config {name}. The shipped ones are:{listing(shipped)}")
    return str(folder / name)


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


if "mmir_command" not in sys.modules:
    register()

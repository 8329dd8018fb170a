"""Optional packages: whether they are here, and how to get those that are not."""

import importlib.util
import sys
from collections.abc import Iterable
from importlib import metadata

from mmir_plugin.errors import InputError

# One by one, not our extras, which would write mmcv-lite over the mmcv that is there.
_REQUIREMENTS = {
    "mmcv": "mmcv-lite==2.1.0",  # the toolboxes refuse 2.2.0
    "mmseg": "mmsegmentation",
    "cv2": "opencv-python",
    "skimage": "scikit-image",
}
_IN_THE_FORK = {
    "mmcv": "onedl-mmcv",
    "mmseg": "onedl-mmsegmentation",
    "mmdet": "onedl-mmdetection",
}
_OPENMMLAB = ("torch", "torchvision", "mmengine", "mmcv")
_COMPANIONS = {
    "mmengine": _OPENMMLAB,
    "mmseg": (*_OPENMMLAB, "ftfy", "regex"),  # it imports these two without declaring them
    "mmdet": _OPENMMLAB,
}
_NEWEST_WITH_ONNX_RUNTIME = (3, 14)


def installed(package: str) -> bool:
    return importlib.util.find_spec(package) is not None


def require(*packages: str, purpose: str = "This") -> None:
    if missing := [package for package in packages if not installed(package)]:
        raise InputError(f"{purpose} needs {' and '.join(missing)}. {how_to_get(missing)}")


def how_to_get(missing: Iterable[str]) -> str:
    """Advice that installs these modules and what they lack, and nothing that is here."""
    wanted = [name for module in missing for name in (*_COMPANIONS.get(module, ()), module)]
    wanted = [name for name in dict.fromkeys(wanted) if not installed(name)]
    if "onnxruntime" in wanted and sys.version_info[:2] > _NEWEST_WITH_ONNX_RUNTIME:
        return (
            "ONNX Runtime has no build for Python {}.{} yet. OpenVINO runs the same exports; "
            "for ONNX Runtime, use Python {}.{}."
        ).format(*sys.version_info[:2], *_NEWEST_WITH_ONNX_RUNTIME)
    forked = any(True for _ in metadata.distributions(name="onedl-mmengine"))
    requirements = _REQUIREMENTS | _IN_THE_FORK if forked else _REQUIREMENTS
    return f"Run: pip install {' '.join(requirements.get(name, name) for name in wanted)}"

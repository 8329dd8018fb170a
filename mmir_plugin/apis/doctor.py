"""What is installed, what works, and the fix for what does not."""

import platform
import subprocess
import sys
from dataclasses import dataclass
from importlib import metadata
from importlib.util import find_spec
from typing import Any

_PACKAGES = """mmir_plugin torch torchvision numpy mmengine mmcv mmcv-lite mmsegmentation mmdet
onedl-mmengine onedl-mmcv onedl-mmsegmentation onedl-mmdetection opencv-python
opencv-python-headless onnx onnxruntime openvino"""


@dataclass(frozen=True)
class Check:
    """`code` runs in a process of its own, since a broken install can crash an import."""

    name: str
    code: str
    fix: str
    needs: str | None = None
    optional: bool = False


_BUILD = """
from mmir_plugin.apis.summary import summarize_config
import mmir_plugin.{adapters}
summarize_config('{config}', size=64)
"""
_CHECKS = (
    Check(
        "PyTorch",
        "import torch, torchvision; torch.zeros(1).numpy()",
        "install torch and torchvision from one source, with a NumPy that they were built for",
    ),
    Check(
        "OpenCV",
        "import cv2",
        'pip install ".[mm]"; on a server also apt-get install libgl1 libglib2.0-0',
    ),
    Check(
        "MDAFNet",
        _BUILD.format(adapters="seg", config="mdafnet/mdafnet_irstd1k.py"),
        "pip install mmsegmentation==1.2.2 ftfy regex, beside mmcv or mmcv-lite 2.1.0",
        needs="mmseg",
    ),
    Check(
        "SFE-DETR",
        _BUILD.format(adapters="det", config="sfe_detr/sfe_detr_scut_head.py"),
        "pip install mmdet==3.3.0, beside mmcv or mmcv-lite 2.1.0",
        needs="mmdet",
    ),
    Check(
        "safe checkpoint reading",
        "import torch; assert torch.__version__ >= '2.6', 'weights_only has a known hole here'",
        "upgrade to PyTorch 2.6 or later before you open strangers' checkpoints",
        optional=True,
    ),
    Check(
        "compiled mmcv ops",
        "import torch, mmcv._ext",
        "our models need none; for stock ones, torchvision gives nms, roi_align and focal loss",
        optional=True,
    ),
    Check(
        "fast prediction on a CPU",
        "import onnx; from mmir_plugin.deploy.exported import openvino_core; openvino_core()",
        "PyTorch predicts too, more slowly; pip install onnx openvino",
        optional=True,
    ),
    Check(
        "GPU",
        "import torch; torch.ones(1, device='cuda').sum().item()",
        "everything also runs on the CPU; for a GPU, install its driver and a CUDA build of torch",
        optional=True,
    ),
)


def diagnose() -> dict[str, Any]:
    """`healthy` is false if something that is installed is broken, or if no model can run."""
    installed = {"python": platform.python_version()}
    for name in _PACKAGES.split():
        for found in metadata.distributions(name=name):
            installed[name] = found.version
    checks = {check.name: _run(check) for check in _CHECKS}
    clashing = sorted({"mmcv", "mmcv-lite", "onedl-mmcv"} & set(installed))
    if len(clashing) > 1:
        cause = f"{' and '.join(clashing)} overwrite each other's files"
        checks["one mmcv"] = dict(status="broken", cause=cause, fix="uninstall all, install one")
    statuses = {name: result["status"] for name, result in checks.items()}
    runs = "ok" in (statuses["MDAFNet"], statuses["SFE-DETR"])
    healthy = runs and "broken" not in statuses.values()
    return {"healthy": healthy, "installed": installed, "checks": checks}


def _run(check: Check) -> dict[str, str]:
    if check.needs and find_spec(check.needs) is None:
        return dict(status="absent", cause=f"{check.needs} is not installed", fix=check.fix)
    code = f"import mmir_command\n{check.code}"  # so that only what is checked gets imported
    process = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    if process.returncode == 0:
        return dict(status="ok")
    cause = process.stderr.strip().rpartition("\n")[2] or f"exit status {process.returncode}"
    return dict(status="absent" if check.optional else "broken", cause=cause, fix=check.fix)

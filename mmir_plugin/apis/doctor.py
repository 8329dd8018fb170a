"""What is installed, what works, and the fix for what does not."""

import platform
import re
import subprocess
import sys
from dataclasses import dataclass, field
from importlib import metadata
from typing import Any

from mmir_plugin.packages import how_to_get, installed

_PACKAGES = """mmir_plugin torch torchvision numpy mmengine mmcv mmcv-lite mmsegmentation mmdet
onedl-mmengine onedl-mmcv onedl-mmsegmentation onedl-mmdetection opencv-python
opencv-python-headless onnx onnxruntime openvino"""
_START_AFRESH = "Mend any fault above first. Otherwise start from a new environment."


@dataclass(frozen=True)
class Check:
    """`code` runs in a process of its own, since a broken install can crash an import.

    Attributes:
        needs: The modules without which there is nothing to try.
        fixes: For when they are here and it fails: the advice for each pattern in the error.
    """

    name: str
    needs: tuple[str, ...]
    code: str
    fixes: dict[str, str] = field(default_factory=dict)
    optional: bool = False


_BUILD = """
from mmir_plugin.apis.summary import summarize_config
import mmir_plugin.{adapters}
summarize_config('{config}', size=64)
"""
_TOOLBOX_FIXES = {r"MMCV==\S+ is used": "The toolboxes refuse this mmcv. Put 2.1.0 in its place."}
_CHECKS = (
    Check(
        "PyTorch",
        ("torch", "torchvision"),
        "import torch, torchvision; torch.zeros(1).numpy()\n"
        "assert torch.__version__ >= '2.16', f'PyTorch {torch.__version__} is too old'",
        {
            "too old": "Upgrade torch and torchvision, to PyTorch 2.16 or later.",
            "": "torch and torchvision must be of one release and source, and suit this NumPy.",
        },
    ),
    Check(
        "OpenCV", ("cv2",), "import cv2", {"libGL|libg": "Run: apt-get install libgl1 libglib2.0-0"}
    ),
    Check(
        "MDAFNet",
        ("mmseg",),
        _BUILD.format(adapters="seg", config="mdafnet/mdafnet_irstd1k.py"),
        _TOOLBOX_FIXES,
    ),
    Check(
        "SFE-DETR",
        ("mmdet",),
        _BUILD.format(adapters="det", config="sfe_detr/sfe_detr_scut_head.py"),
        _TOOLBOX_FIXES,
    ),
    Check(
        "compiled mmcv ops",
        ("torch", "mmcv"),
        "import torch, mmcv._ext",
        {"": "Our models need none. For a stock model that does, run tools/install_with_ops.sh."},
        optional=True,
    ),
    Check(
        "fast prediction on a CPU",
        ("onnx", "openvino"),
        "import onnx; from mmir_plugin.deploy.exported import openvino_core; openvino_core()",
        optional=True,
    ),
    Check(
        "ONNX Runtime",
        ("onnxruntime",),
        "import os; os.environ['ORT_DISABLE_TELEMETRY'] = '1'; import onnxruntime",
        optional=True,
    ),
    Check(
        "GPU",
        ("torch",),
        "import torch; torch.ones(1, device='cuda').sum().item()",
        {
            "not compiled with CUDA": "This is PyTorch's CPU build. A GPU needs the CUDA build.",
            "": "Everything also runs on the CPU. A GPU needs a driver that suits this PyTorch.",
        },
        optional=True,
    ),
)


def diagnose() -> dict[str, Any]:
    """`healthy` is false if something that is installed is broken, or if no model can run."""
    versions = {"python": platform.python_version()}
    for name in _PACKAGES.split():
        for found in metadata.distributions(name=name):
            versions[name] = found.version
    checks = {check.name: _run(check) for check in _CHECKS}
    clashing = sorted({"mmcv", "mmcv-lite", "onedl-mmcv"} & set(versions))
    if len(clashing) > 1:
        cause = f"{' and '.join(clashing)} overwrite each other's files"
        fix = "Start from a new environment, with only one of them."
        checks["one mmcv"] = dict(status="broken", cause=cause, fix=fix)
    statuses = {name: result["status"] for name, result in checks.items()}
    runs = "ok" in (statuses["MDAFNet"], statuses["SFE-DETR"])
    healthy = runs and "broken" not in statuses.values()
    return {"healthy": healthy, "installed": versions, "checks": checks}


def _run(check: Check) -> dict[str, str]:
    if missing := [module for module in check.needs if not installed(module)]:
        return dict(status="absent", cause=f"no {' or '.join(missing)}", fix=how_to_get(missing))
    code = f"import mmir_command\n{check.code}"  # so that only what is checked gets imported
    process = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    if process.returncode == 0:
        return dict(status="ok")
    cause = process.stderr.strip().rpartition("\n")[2] or f"exit status {process.returncode}"
    return dict(
        status="absent" if check.optional else "broken", cause=cause, fix=_fix(check, cause)
    )


def _fix(check: Check, cause: str) -> str:
    if (lacking := re.search(r"No module named '(\w+)'", cause)) and not installed(lacking[1]):
        return how_to_get([lacking[1]])
    fitting = (fix for pattern, fix in check.fixes.items() if re.search(pattern, cause))
    return next(fitting, _START_AFRESH)

"""The advice of `mmir doctor`, and of every command that lacks a package."""

import subprocess
import sys
from importlib import metadata

import pytest

from mmir_plugin import packages
from mmir_plugin.apis import doctor
from tests.helpers import mmir, mmir_json


def hide(monkeypatch, *modules):
    for module in modules:
        monkeypatch.setitem(sys.modules, module, None)


def fixes_when_every_check_fails(monkeypatch, error):
    failed = subprocess.CompletedProcess([], 1, "", f"Traceback\n{error}\n")
    monkeypatch.setattr(doctor.subprocess, "run", lambda *arguments, **options: failed)
    report = doctor.diagnose()
    assert not report["healthy"]
    return {name: check["fix"] for name, check in report["checks"].items()}


@pytest.mark.slow
def test_this_environment_is_healthy():
    checks = mmir_json("doctor")["checks"]
    assert checks["MDAFNet"] == checks["SFE-DETR"] == checks["PyTorch"] == {"status": "ok"}


@pytest.mark.parametrize(
    "error",
    [
        "AttributeError: module 'pkgutil' has no attribute 'find_loader'",
        "ModuleNotFoundError: No module named 'mmcv._ext'",
        "ModuleNotFoundError: No module named 'torch'",
        "RuntimeError: Found no NVIDIA driver on your system.",
    ],
)
def test_it_never_advises_installing_what_is_installed(monkeypatch, error):
    fixes = fixes_when_every_check_fails(monkeypatch, error)
    assert not [fix for fix in fixes.values() if " install " in fix]
    assert mmir("doctor").status == 1


def test_it_names_the_one_thing_that_is_missing(monkeypatch):
    hide(monkeypatch, "ftfy", "onnx")
    fixes = fixes_when_every_check_fails(monkeypatch, "ModuleNotFoundError: No module named 'ftfy'")
    assert fixes["MDAFNet"] == "Run: pip install ftfy"
    assert fixes["fast prediction on a CPU"] == "Run: pip install onnx"


def test_a_missing_system_library_is_named(monkeypatch):
    error = "ImportError: libGL.so.1: cannot open shared object file"
    assert "apt-get install libgl1" in fixes_when_every_check_fails(monkeypatch, error)["OpenCV"]


def test_a_toolbox_brings_only_the_companions_that_it_lacks(monkeypatch):
    hide(monkeypatch, "mmseg", "regex")
    assert packages.how_to_get(["mmseg"]) == "Run: pip install regex mmsegmentation"
    monkeypatch.setattr(metadata, "distributions", lambda name: [name] * (name == "onedl-mmengine"))
    assert packages.how_to_get(["mmseg"]) == "Run: pip install regex onedl-mmsegmentation"


@pytest.mark.parametrize(
    ("python", "advice"), [((3, 14), "pip install onnxruntime"), ((3, 15), "use Python 3.14")]
)
def test_onnx_runtime_is_advised_only_where_it_installs(monkeypatch, python, advice):
    hide(monkeypatch, "onnxruntime")
    with monkeypatch.context() as patch:
        patch.setattr(sys, "version_info", python)
        found = packages.how_to_get(["onnxruntime"])
    assert advice in found

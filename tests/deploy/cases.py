"""Inputs and models for the tests of loading and export."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from mmengine.registry import MODELS

from mmir_plugin.packages import installed
from mmir_plugin.toolbox.configs import load_config
from tests.helpers import write_config

needs_onnx_runtime = pytest.mark.skipif(
    sys.version_info >= (3, 15) and not installed("onnxruntime"),
    reason="ONNX Runtime has no build for this Python",
)
both_runtimes = pytest.mark.parametrize(
    "runtime", [pytest.param("onnxruntime", marks=needs_onnx_runtime), "openvino"]
)


def images(batch, height, width):
    return np.random.default_rng(1).standard_normal((batch, 3, height, width), np.float32)


def untrained(folder, base, text=""):
    """A model, its config and its bare weights, shaken so that no branch is still at zero."""
    config = write_config(folder / "variant.py", base, text)
    torch.manual_seed(0)
    model = MODELS.build(load_config(config).model).eval()
    for parameter in model.parameters():
        parameter.data += (0.3 if parameter.ndim == 3 else 0.02) * torch.randn_like(parameter)
    torch.save(model.state_dict(), folder / "variant.pth")
    return model, config, folder / "variant.pth"


def imported_by(model, **options):
    """The packages in a fresh `mmir` process that has predicted once."""
    code = (
        "import sys, numpy, mmir_command, mmir_plugin\n"
        f"model = mmir_plugin.load_model({str(model)!r}, **{options})\n"
        "model(numpy.zeros((20, 30), 'uint8'))\n"
        "print(*{name.partition('.')[0] for name in sys.modules})"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return set(result.stdout.split())

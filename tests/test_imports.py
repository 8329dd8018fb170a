"""What importing the package, or starting the command, does in a fresh process."""

import subprocess
import sys

import pytest

CHECK = """
from mmseg.registry import MODELS as SEG, DATASETS, METRICS
from mmdet.registry import MODELS as DET
assert all(name in SEG for name in ("MSDE", "DAFE", "SLSLoss"))
assert "IRSTDDataset" in DATASETS and "IRSTDMetric" in METRICS
assert all(name in DET for name in ("ISDNet", "MHMSA", "SFEFPN", "SFEDETR"))
"""


def python(code):
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("imports", ["mmir_plugin, mmseg, mmdet", "mmseg, mmdet, mmir_plugin"])
def test_importing_registers_everything_in_either_order(imports):
    python(f"import {imports}\n{CHECK}")


def test_predicting_starts_without_what_only_labels_need():
    python(
        "import sys, mmir_command, mmir_plugin.apis.predict\n"
        "assert not {'mmir_plugin.data.irstd', 'scipy.optimize', 'yaml'} & set(sys.modules)"
    )


def test_scoring_imports_neither_pytorch_nor_a_toolbox(scenes):
    arguments = ["score", "irstd", str(scenes / "masks"), "--data-root", str(scenes)]
    python(
        "import sys, mmir_command\n"
        f"assert mmir_command.main({arguments!r}) == 0\n"
        "assert not {'torch', 'mmengine', 'cv2'} & set(sys.modules)"
    )

import subprocess
import sys

from tests.helpers import mmir_json

DROP_THEN_SIGNAL = """
import gc, signal, sys
import mmir_command
from mmir_plugin import load_model

first, second = (load_model(sys.argv[1], runtime="openvino") for _ in range(2))
del first, second
gc.collect()
signal.signal(signal.SIGINT, lambda *_: print("handled"))
signal.raise_signal(signal.SIGINT)
"""


def test_a_signal_is_survived_after_two_openvino_models_are_dropped(seg_checkpoint, tmp_path):
    mmir_json("export", seg_checkpoint, tmp_path / "a.onnx")
    command = [sys.executable, "-c", DROP_THEN_SIGNAL, tmp_path / "a.onnx"]
    assert subprocess.run(command, capture_output=True, text=True).stdout == "handled\n"

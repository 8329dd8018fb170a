"""Runs an export in ONNX Runtime or OpenVINO, without PyTorch and with their telemetry off."""

import os
import sys
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from mmir_plugin.data.card import KEY, Card
from mmir_plugin.deploy.memory import raising_memory_error
from mmir_plugin.deploy.runtime import INPUT, read_card, require_packages
from mmir_plugin.errors import InputError


class OnnxRuntime:
    def __init__(self, path: Path) -> None:
        require_packages("This runtime", "onnxruntime")
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read as the library starts
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4  # its errors arrive as exceptions too
        # Idle threads would spin on the cores that read and write the pictures.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        try:
            self.session = onnxruntime.InferenceSession(
                path.read_bytes(), options, providers=["CPUExecutionProvider"]
            )
        except Exception as error:  # its exceptions share no narrower base
            raise _unreadable(path, "ONNX Runtime", error) from error
        self.card = _card(self.session.get_modelmeta().custom_metadata_map.get(KEY), path)

    @raising_memory_error()
    def __call__(self, images: np.ndarray) -> tuple[np.ndarray, ...]:
        return tuple(self.session.run(None, {INPUT: images}))


class OpenVINORuntime:
    """
    Args:
        precision: `'bf16'` or `'f16'` is less exact. OpenVINO by itself picks one where it can.
    """

    def __init__(self, path: Path, *, precision: str = "f32") -> None:
        require_packages("This runtime", "openvino")
        core = _openvino_core()
        try:
            model = core.read_model(path.read_bytes())
        except RuntimeError as error:
            raise _unreadable(path, "OpenVINO", error) from error
        entry = ["framework", KEY]
        text = model.get_rt_info(entry).astype(str) if model.has_rt_info(entry) else None
        self.card = _card(text, path)
        self.compiled = core.compile_model(model, "CPU", {"INFERENCE_PRECISION_HINT": precision})

    @raising_memory_error()
    def __call__(self, images: np.ndarray) -> tuple[np.ndarray, ...]:
        return self.compiled(np.ascontiguousarray(images)).to_tuple()


RUNTIMES: dict[str, type[OnnxRuntime | OpenVINORuntime]] = {
    "onnxruntime": OnnxRuntime,
    "openvino": OpenVINORuntime,
}


@cache
def _openvino_core() -> Any:
    """One for good. Each core lends the process a signal stack, and dropping two in the order
    they were made leaves a freed one in use: the next signal is then a segmentation fault."""
    _import_openvino_quietly()
    import openvino

    return openvino.Core()


def _import_openvino_quietly() -> None:
    """Imports OpenVINO without its optional model converter, whose import sends telemetry."""
    if "openvino" in sys.modules:
        return
    converter = "openvino.tools.ovc"
    sys.modules[converter] = None  # type: ignore[assignment]  # which makes its import fail
    try:
        import openvino  # noqa: F401
    finally:
        del sys.modules[converter]


def _card(text: str | None, path: Path) -> Card:
    if text is None:
        raise InputError(f"{path} has no model card. Make it from a checkpoint with `mmir export`.")
    return read_card(text, path)


def _unreadable(path: Path, library: str, error: Exception) -> InputError:
    reason = str(error).strip().rpartition("\n")[2]
    return InputError(
        f"{path} is cut off or is not an ONNX model. Copy or export it again. "
        f"{library} says: {reason}"
    )

"""Runs an export in ONNX Runtime or OpenVINO, without PyTorch and with their telemetry off."""

import os
import re
import sys
import threading
import zlib
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from mmir_plugin.deploy.memory import raising_memory_error
from mmir_plugin.deploy.runtime import INPUT, Shape
from mmir_plugin.errors import InputError
from mmir_plugin.packages import how_to_get, installed, require
from mmir_plugin.zoo.card import KEY, Card

# The key that names such a file, after the last byte of its length, however that is encoded.
_EXTERNAL_DATA = re.compile(rb"location(?<=[\x00\x08]location)")
_SEAL = re.compile(rb"(?<=mmir_checksum\x12\x17)(\d{12}) (\d{10})\Z")


class OnnxRuntime:
    def __init__(self, export: Path | bytes) -> None:
        require("onnxruntime", purpose="This runtime")
        os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # read as the library starts
        import onnxruntime

        content, name = _read(export)
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 4  # its errors arrive as exceptions too
        # Idle threads would spin on the cores that read and write the pictures.
        options.add_session_config_entry("session.intra_op.allow_spinning", "0")
        try:
            self.session = onnxruntime.InferenceSession(
                content, options, providers=["CPUExecutionProvider"]
            )
        except Exception as error:  # its exceptions share no narrower base
            raise _unreadable(name, "ONNX Runtime", error) from error
        text = self.session.get_modelmeta().custom_metadata_map.get(KEY)
        self.card = _card(text, name, [output.name for output in self.session.get_outputs()])

    @raising_memory_error()
    def __call__(self, images: np.ndarray) -> tuple[np.ndarray, ...]:
        return tuple(self.session.run(None, {INPUT: images}))


class OpenVINORuntime:
    """In `precision`, and compiled once for inputs of any shape, until `tune` is called."""

    def __init__(self, export: Path | bytes, *, precision: str = "f32") -> None:
        require("openvino", purpose="This runtime")
        content, name = _read(export)
        try:
            self._model = model = openvino_core().read_model(content)
        except RuntimeError as error:
            raise _unreadable(name, "OpenVINO", error) from error
        entry = ["framework", KEY]
        text = model.get_rt_info(entry).astype(str) if model.has_rt_info(entry) else None
        self.card = _card(text, name, [output.any_name for output in model.outputs])
        self.precision, self._streams = precision, 1
        self._steady: Sequence[Shape] = ()
        self._compiled: dict[tuple, Any] = {}
        self._compiling = threading.Lock()

    def tune(self, steady: Sequence[Shape], streams: int = 1, *, warm: Iterable[Shape] = ()) -> int:
        """Moves to bfloat16 if the CPU has a unit for it. Returns how many calls can run at once.

        Args:
            steady: Input shapes to compile for specially, which makes them a fifth faster.
            streams: How many calls at once to share the cores among.
            warm: Input shapes to be ready for on returning.
        """
        units = openvino_core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        self.precision = "bf16" if "BF16" in units else "f32"
        self._steady, self._streams = steady, streams
        ready = [self._compiled_for(shape) for shape in warm]
        return min((c.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS") for c in ready), default=1)

    @raising_memory_error()
    def __call__(self, images: np.ndarray) -> tuple[np.ndarray, ...]:
        request = self._compiled_for(images.shape).create_infer_request()
        request.start_async(np.ascontiguousarray(images))  # takes whichever stream is free
        request.wait()
        return request.results.to_tuple()

    def _compiled_for(self, shape: Shape) -> Any:
        static = shape if shape in self._steady else None
        with self._compiling:
            if (key := (static, self.precision, self._streams)) not in self._compiled:
                model = self._model.clone()
                if static:
                    model.reshape(list(static))
                settings = {
                    "INFERENCE_PRECISION_HINT": self.precision,
                    "NUM_STREAMS": str(self._streams),
                    "ENABLE_CPU_PINNING": False,  # or two jobs would crowd the same cores
                }
                self._compiled[key] = openvino_core().compile_model(model, "CPU", settings)
            return self._compiled[key]


RUNTIMES: dict[str, type[OnnxRuntime | OpenVINORuntime]] = {
    "onnxruntime": OnnxRuntime,
    "openvino": OpenVINORuntime,
}


def default_runtime() -> str:
    if (name := next(filter(installed, RUNTIMES), None)) is None:
        raise InputError(f"An export needs a runtime. {how_to_get(['openvino'])}")
    return name


@cache
def openvino_core() -> Any:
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


def _read(export: Path | bytes) -> tuple[bytes, str]:
    """Its content, and its name in messages."""
    if isinstance(export, bytes):
        content, name = export, "The export"
    else:
        content, name = export.read_bytes(), str(export)
    if _EXTERNAL_DATA.search(content):
        raise InputError(
            f"{name} keeps weights in other files, and so could read any file on this machine. "
            "Save it as one file."
        )
    # A tool that edits the network keeps this entry, but changes the length.
    seal = _SEAL.search(content[-64:])
    if (
        seal
        and len(content) == int(seal[1])
        and zlib.crc32(content[: -len(seal[0])]) != int(seal[2])
    ):
        raise InputError(f"{name} is damaged: its checksum is wrong. Copy or export it again.")
    return content, name


def _card(text: str | None, name: str, outputs: Sequence[str]) -> Card:
    if text is None:
        raise InputError(f"{name} has no model card. Make it from a checkpoint with `mmir export`.")
    card = Card.from_json(text, name)
    if not card.classes or len(outputs) != len(card.kind.outputs):
        raise InputError(
            f"The model card of {name} is damaged: a {card.task} model of the classes "
            f"{card.classes} does not give {' and '.join(outputs)}."
        )
    return card


def _unreadable(name: str, library: str, error: Exception) -> InputError:
    reason = str(error).strip().rpartition("\n")[2]
    return InputError(
        f"{name} is cut off or is not an ONNX model. Copy or export it again. "
        f"{library} says: {reason}"
    )

"""Writes a network as one ONNX file that says how to use it."""

import io
import os
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import onnx
import torch
from torch import nn

from mmir_plugin.deploy.runtime import INPUT
from mmir_plugin.errors import InputError
from mmir_plugin.nn.layers.fuse import deployed
from mmir_plugin.zoo.card import KEY, Card

OPSET = 17
TRACED_SIZE = (256, 320)  # of a network that takes any size


def to_onnx(network: nn.Module, card: Card) -> bytes:
    size, outputs = card.fixed_size, card.kind.outputs
    batch, image = {0: "batch"}, {0: "batch", 2: "height", 3: "width"}
    axes = dict.fromkeys(outputs, image if card.kind.gives_masks else batch)
    traced = io.BytesIO()
    with _quiet_exporter(), torch.no_grad():
        try:
            torch.onnx.export(
                deployed(network),
                (torch.zeros(1, 3, *(size or TRACED_SIZE)),),
                traced,  # type: ignore[arg-type]
                input_names=[INPUT],
                output_names=list(outputs),
                dynamic_axes={INPUT: batch if size else image, **axes},
                opset_version=OPSET,
                # Deprecated, but its replacement takes three times as long, and a long prediction
                # job waits for this as it starts.
                dynamo=False,
            )
        except RuntimeError as error:
            reason = str(error).partition("\n")[0].partition("[Caused by")[0].strip()
            raise InputError(
                f"A part of this network has no form in ONNX opset {OPSET}. Until it is "
                f"replaced, only PyTorch can run it. PyTorch says: {reason}"
            ) from error
    model = onnx.load_from_string(traced.getvalue())
    if custom := sorted({node.op_type for node in model.graph.node if node.domain}):
        raise InputError(f"This network needs operators that are not standard ONNX: {custom}.")
    usage = {"preprocessing": _preprocessing(card), "postprocessing": _postprocessing(card)}
    onnx.helper.set_model_props(model, {KEY: card.to_json(), **usage})
    return _sealed(model.SerializeToString())


def _sealed(content: bytes) -> bytes:
    """With a last entry that holds the file's length, and the checksum of all before its value."""
    width = len(f"{0:012} {0:010}")
    entry = onnx.StringStringEntryProto(key="mmir_checksum", value=" " * width)
    # Joined messages are read as one.
    body = content + onnx.ModelProto(metadata_props=[entry]).SerializeToString()[:-width]
    return body + f"{len(body) + width:012} {zlib.crc32(body):010}".encode()


@contextmanager
def _quiet_exporter() -> Iterator[None]:
    """Hides its warnings of tests on shapes, and the whole graph that its C++ prints on failing.

    Running the file afterwards shows whether any such test mattered.
    """
    with (
        warnings.catch_warnings(),
        Path(os.devnull).open("wb") as sink,
        os.fdopen(os.dup(1), "wb") as stdout,
    ):
        warnings.simplefilter("ignore")
        os.dup2(sink.fileno(), 1)
        try:
            yield
        finally:
            os.dup2(stdout.fileno(), 1)


def _preprocessing(card: Card) -> str:
    scaling = (
        "Map values from {} to {} linearly onto 0..255, and clip.".format(*card.value_range)
        if card.value_range
        else "Keep 8-bit values as they are. Bring deeper frames to 0..255 with "
        "mmir_plugin.data.intensity.scale_intensity, or linearly from the camera's range."
    )
    resizing = (
        "Stretch to height {} and width {}, bilinear with antialiasing.".format(*card.size)
        if card.size
        else "Do not resize or pad: any height and width will do."
    )
    return (
        f"Read the image as RGB, repeating a grey one three times. {scaling} {resizing} "
        f"Subtract {card.mean} and divide by {card.std}, channel by channel. "
        f"`{INPUT}` is float32, batch x 3 x height x width."
    )


def _postprocessing(card: Card) -> str:
    if card.kind.gives_masks:
        return (
            "`logits` is batch x 1 x height x width, and its sigmoid is the probability of a "
            f"target. Pixels above {card.threshold} are targets; those that touch, corners "
            "included, are one target."
        )
    return (
        "`logits` is batch x queries x classes, and its sigmoid is the score of each of "
        f"{card.classes}. `boxes` is batch x queries x 4: centre x, centre y, width and height, as "
        "shares of the image. Multiply them by the original width and height, and keep the pairs "
        f"of query and class that score above {card.threshold}. No NMS is needed."
    )

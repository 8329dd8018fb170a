"""Leaves out what lies in a region that the user has masked."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from mmir_plugin.data.media.arrays import as_array
from mmir_plugin.errors import InputError
from mmir_plugin.inference.results import Prediction
from mmir_plugin.inference.targets import from_probability


def read_ignored(mask: Any) -> np.ndarray:
    """True where a picture's file, or an array, is white."""
    if isinstance(mask, str | PathLike):
        # Its package brings every label reader, which no other prediction needs.
        from mmir_plugin.data.irstd.masks import read_probability

        if not Path(mask).is_file():
            raise InputError(f"There is no mask to ignore at {mask}.")
        mask = read_probability(Path(mask))
    if (pixels := as_array(mask)) is None or pixels.ndim != 2:
        raise InputError("The mask to ignore must be a picture's path, or an H x W array.")
    return pixels > pixels.max() / 2


def outside(ignored: np.ndarray, found: Prediction, threshold: float, label: str) -> Prediction:
    if ignored.shape != (found.height, found.width):
        raise InputError(
            f"The frame is {found.width}x{found.height}, but the mask to ignore is "
            f"{ignored.shape[1]}x{ignored.shape[0]}. Draw the mask on one of the frames."
        )
    if found.probability is not None:
        return from_probability(found.probability * ~ignored, threshold, label)
    boxes = np.reshape([x.box for x in found.detections], (-1, 2, 2))
    x, y = boxes.mean(1).astype(int).clip(0, (found.width - 1, found.height - 1)).T
    kept = [one for one, hidden in zip(found.detections, ignored[y, x], strict=True) if not hidden]
    return replace(found, detections=kept)

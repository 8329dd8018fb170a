"""Reads labels and predictions, however they were saved."""

from pathlib import Path

import numpy as np

from mmir_plugin.data.media.images import read_image
from mmir_plugin.data.media.resize import resize_mask
from mmir_plugin.errors import InputError


def read_mask(path: str | Path, size: tuple[int, int] | None = None) -> np.ndarray:
    """True where a label is above half of its full scale, resized to (h, w) if one is given."""
    mask = above_half(read_marks(path))
    return mask if size is None or mask.shape == tuple(size) else resize_mask(mask, size)


def read_probability(path: str | Path) -> np.ndarray:
    """A method's mask or probability map, as float32 in 0..1."""
    marks = read_marks(path)
    full_scale = _full_scale(marks)
    # A 16-bit map of an empty scene is faint, not 8-bit, unless it is plainly a 0/255 mask.
    if marks.dtype == np.uint16 and full_scale == 255 and not np.isin(marks, (0, 255)).all():
        full_scale = 65535
    return np.minimum(marks.astype(np.float32) / np.float32(full_scale), 1)


def read_marks(path: str | Path) -> np.ndarray:
    """The H x W values as stored. A colour counts as its strongest channel."""
    pixels = read_image(path)
    marks = pixels.max(axis=2) if pixels.ndim == 3 else pixels
    low, high = marks.min(), marks.max()
    if not 0 <= float(low) <= float(high) <= 65535:
        raise InputError(
            f"{path} holds values from {low} to {high}, so it is neither a mask nor a probability "
            "map: save it as 0..1, 0..255 or 0..65535 (logits need a sigmoid first)"
        )
    return marks


def above_half(marks: np.ndarray) -> np.ndarray:
    """The target pixels among what `read_marks` gave."""
    return marks > _full_scale(marks) / 2


def _full_scale(marks: np.ndarray) -> int:
    strongest = float(marks.max())
    # Resampling leaves float maps a little over 1, which must not make them 8-bit.
    return 1 if strongest < 1.5 else 255 if strongest <= 255 else 65535

"""Reads labels and predictions, however they were saved."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from mmir_plugin.data.media.images import read_image
from mmir_plugin.data.media.resize import resize_mask
from mmir_plugin.errors import InputError

_MOST_CLASSES = 31  # a mask that stays this dark holds numbers, not shades
FEW_LEVELS = 8  # with more, shades are an outline's blur or a JPEG's noise
_DARK = 8  # a background is this many times darker than its marks


class Label(NamedTuple):
    """`faint` says that some whole mark was too dark to count, which may or may not be meant."""

    targets: np.ndarray
    faint: bool


def read_mask(path: str | Path, size: tuple[int, int] | None = None) -> np.ndarray:
    """True on a label's targets, resized to (h, w) if one is given."""
    mask = read_label(path).targets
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
    """The H x W strength of the marks: grey as it is stored, and a colour as 255."""
    pixels = _on_black(read_image(path, alpha=True))
    marks = pixels if pixels.ndim == 2 else _strongest(pixels, path)
    low, high = marks.min(), marks.max()
    if not 0 <= float(low) <= float(high) <= 65535:
        raise InputError(
            f"{path} holds values from {low} to {high}, so it is neither a mask nor a probability "
            "map: save it as 0..1, 0..255 or 0..65535 (logits need a sigmoid first)"
        )
    return marks


def read_label(path: str | Path) -> Label:
    """Every mark of a dark or numbered mask, and of any other, what is above half of its scale."""
    marks = read_marks(path)
    marked, targets, faint = marks > 0, marks > _full_scale(marks) / 2, False
    if np.count_nonzero(targets) < np.count_nonzero(marked):
        levels = np.unique(marks[marked])
        blobs, count = ndimage.label(marked, np.ones((3, 3)))
        # Flat blobs were filled in with a label. Uneven ones are the remains of a blurred outline.
        flat = len(np.unique(blobs[marked] * np.int64(65536) + marks[marked])) == count
        if targets.any():
            faint = len(levels) <= FEW_LEVELS and len(np.unique(blobs[targets])) < count
        elif marks.dtype.kind != "f" and (flat or levels[-1] <= _MOST_CLASSES):
            targets = marked
        else:
            faint = True
    if targets.mean() > 0.5:
        raise InputError(
            f"{path} is mostly target, so it looks inverted. Targets must be bright, on black"
        )
    return Label(targets, faint)


def _on_black(pixels: np.ndarray) -> np.ndarray:
    """Without alpha. Where only alpha tells the marks from the rest, it becomes the mask."""
    if pixels.ndim == 2 or pixels.shape[2] in (1, 3):
        return pixels
    colours, alpha = pixels[..., :-1], pixels[..., -1]
    if alpha.min() == alpha.max():
        return colours if alpha.any() or np.ptp(colours) else alpha
    shown = colours[alpha > 0].any(1)
    if shown.any() and not shown.all():  # it has a black background of its own
        return colours * (alpha > 0)[..., None]
    return (alpha > alpha.max() / 2) * np.uint8(255)


def _strongest(colours: np.ndarray, path: str | Path) -> np.ndarray:
    strongest = colours.max(axis=2)
    marked = colours[strongest > 0]
    if (marked == marked[:, :1]).all():  # grey
        return strongest
    # As one value a pixel, which sorts far faster than rows do.
    pixel = np.dtype((np.void, colours.shape[2] * colours.itemsize))
    palette, counts = np.unique(np.ascontiguousarray(marked).view(pixel), return_counts=True)
    if len(palette) <= FEW_LEVELS:  # a colour for each class, however dark
        has_black = len(marked) < strongest.size
        background = 0 if has_black else np.frombuffer(palette[counts.argmax()], colours.dtype)
        return (colours != background).any(2) * np.uint8(255)
    if np.median(strongest) > strongest.max() / _DARK:
        raise InputError(
            f"{path} is a picture in many colours, such as a heat map or an overlay, so it is "
            "neither a mask nor a probability map. Save it in grey"
        )
    return strongest * np.float32(255 / strongest.max())


def _full_scale(marks: np.ndarray) -> int:
    strongest = float(marks.max())
    # Resampling leaves float maps a little over 1, which must not make them 8-bit.
    return 1 if strongest < 1.5 else 255 if strongest <= 255 else 65535

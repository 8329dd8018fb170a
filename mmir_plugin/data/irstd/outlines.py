"""Works out a target's pixels from the picture around its box or point."""

import math
from collections.abc import Iterable
from itertools import product

import numpy as np
from scipy import ndimage

from mmir_plugin.data.annotations.records import Box

TARGET, UNSURE = 1, 255

# Shares of a target's height above its ground: from these up, a pixel is in it, or may be.
_SURE, _POSSIBLE = 0.32, 0.25
_CONTAINED = (_POSSIBLE, 0.5, 0.7)  # at the first of these, a spot may still run into clutter
_CLICK = 2  # pixels by which a point may miss the peak
_REACHES = (6, 10, 20, 32)  # a point's target is sought within each in turn
_RIM = 3  # the width of the surroundings that give the ground
_LEAST_HEIGHT = 2.5  # in sigmas of those surroundings
_TOUCHING = np.ones((3, 3))

Window = tuple[slice, slice]


def derive_labels(frame: np.ndarray, marks: Iterable[Box]) -> np.ndarray:
    """H x W of 0, `TARGET` and `UNSURE`, for a grey or colour frame."""
    grey = np.nan_to_num(frame.astype(np.float32) if frame.ndim == 2 else frame[..., :3].mean(2))
    sure, unsure = np.zeros(grey.shape, bool), np.zeros(grey.shape, bool)
    for mark in marks:
        window = _covered(mark.corners, grey.shape)
        if mark.ignored:
            unsure[window] = True
        elif mark.polygon and (inside := _inside(mark, window)).any():
            sure[window] |= inside
        else:
            window, heights = (
                _around_point(grey, window) if mark.is_point else _in_box(grey, window)
            )
            sure[window] |= heights >= _SURE
            unsure[window] |= heights >= _POSSIBLE
    return np.where(sure, TARGET, UNSURE * unsure).astype(np.uint8)


def _covered(corners: tuple[float, ...], shape: tuple[int, ...]) -> Window:
    """The pixels that a box touches, and at least one."""
    spans = []
    for low, high, side in zip(corners[1::-1], corners[:1:-1], shape, strict=True):
        start = min(max(math.floor(low + 1e-3), 0), side - 1)
        spans.append(slice(start, min(max(math.ceil(high - 1e-3), start + 1), side)))
    return spans[0], spans[1]


def _grown(window: Window, margin: int, shape: tuple[int, ...]) -> Window:
    rows, columns = (
        slice(max(span.start - margin, 0), min(span.stop + margin, side))
        for span, side in zip(window, shape, strict=True)
    )
    return rows, columns


def _inside(mark: Box, window: Window) -> np.ndarray:
    from matplotlib.path import Path

    rows, columns = np.mgrid[window] + 0.5
    middles = np.column_stack([columns.ravel(), rows.ravel()])
    return Path(mark.polygon).contains_points(middles).reshape(rows.shape)


def _above_ground(grey: np.ndarray, window: Window) -> tuple[np.ndarray, float]:
    """The window less a plane through its surroundings, and how far they stray from that plane."""
    wider = _grown(window, _RIM, grey.shape)
    rows, columns = np.mgrid[wider]
    inner = (rows >= window[0].start) & (rows < window[0].stop)
    inner &= (columns >= window[1].start) & (columns < window[1].stop)
    terms = np.stack([np.ones(rows.shape), rows - rows.mean(), columns - columns.mean()], -1)
    rim = ~inner if not inner.all() else inner
    for _ in range(2):  # the second time, without any bright neighbour
        excess = grey[wider] - terms @ np.linalg.lstsq(terms[rim], grey[wider][rim])[0]
        noise = 1.48 * float(np.median(np.abs(excess[rim])))
        rim = rim & (np.abs(excess) <= 3 * noise + 1e-3)
    return excess[inner].reshape(grey[window].shape), noise


def _in_box(grey: np.ndarray, window: Window) -> tuple[Window, np.ndarray]:
    """Each pixel's share of the target's height. All are unsure if nothing stands out."""
    excess, noise = _above_ground(grey, window)
    excess *= -1 if -excess.min() > 2 * excess.max() else 1  # a cold target
    if excess.max() <= _LEAST_HEIGHT * noise + 1e-3:
        return window, np.full(excess.shape, _POSSIBLE)
    return window, _joined(excess, np.unravel_index(excess.argmax(), excess.shape), _POSSIBLE)


def _around_point(grey: np.ndarray, pixel: Window) -> tuple[Window, np.ndarray]:
    """In the smallest square that holds the whole spot or, failing that, its brighter part.

    What may belong to the target must never be taught as background.
    """
    for share, reach in product(_CONTAINED, _REACHES):
        window = _grown(pixel, reach, grey.shape)
        excess, noise = _above_ground(grey, window)
        rows, columns = np.mgrid[window]
        away = np.maximum(abs(rows - pixel[0].start), abs(columns - pixel[1].start))
        peak = np.unravel_index(np.where(away <= _CLICK, excess, -np.inf).argmax(), excess.shape)
        if excess[peak] > _LEAST_HEIGHT * noise + 1e-3:
            spot = _joined(excess, peak, share)
            if away[spot > 0].max() < reach:
                return window, np.maximum(spot, _POSSIBLE * (_joined(excess, peak, _POSSIBLE) > 0))
    return window, np.full(excess.shape, _POSSIBLE)


def _joined(excess: np.ndarray, peak: tuple[np.intp, ...], share: float) -> np.ndarray:
    heights = excess / excess[peak]
    blobs, _ = ndimage.label(heights >= share, _TOUCHING)
    return heights * (blobs == blobs[peak])

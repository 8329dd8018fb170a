"""Brings frames of any depth to the 0..255 that the networks are trained on."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from mmir_plugin.data.intensity.bad_pixels import (
    fill_no_data,
    fill_non_finite,
    fill_telemetry,
    outlying_extremes,
    repair_stuck,
    stuck_values,
)
from mmir_plugin.data.intensity.curve import noise_sigma, scene_curve
from mmir_plugin.errors import InputError

_SAMPLE_PIXELS = 1 << 19  # statistics of larger frames come from a grid of about this many
_BLOCK_ROWS = 64
_MARKS, _DRIFT = (10, 50, 90), 40  # a curve is kept until these percentiles move so many levels


def scale_intensity(
    pixels: np.ndarray, value_range: Sequence[float] | None = None, *, black_hot: bool = False
) -> np.ndarray:
    """Maps H x W or H x W x C pixels to 0..255, as float32.

    `value_range` gives the values that become 0 and 255. Without it, uint8 is returned as it is,
    an 8-bit picture stored deeper gets its values back, and any other frame is given a curve of
    its own, which bad pixels do not move and which does not stretch noise. `black_hot` turns the
    result round, for frames in which hot things are dark.
    """
    if pixels.size == 0 or pixels.dtype.kind not in "buif":
        raise InputError(f"An image must hold real numbers, not {pixels.shape} of {pixels.dtype}")
    if value_range is None and pixels.dtype == np.uint8:
        return ~pixels if black_hot else pixels
    check_value_range(value_range)

    frame = _as_float(pixels)
    if value_range is not None:
        _follow(frame, value_range, (0, 255))
    # Tried before the repair too, so that a lone 0 or 255 stays as it would in uint8.
    elif step := _eight_bit_step(frame, pixels.dtype) or (
        _repair(frame) and _eight_bit_step(frame, pixels.dtype)
    ):
        np.rint(np.divide(frame, step, out=frame), out=frame)
    else:
        if black_hot:  # first, since the curve leaves room for bright targets
            np.negative(frame, out=frame)
        return _along(frame, *scene_curve(frame, _grid(frame)))
    return np.subtract(255, frame, out=frame) if black_hot else frame


class SteadyScale:
    """`scale_intensity` for the frames of one clip. It keeps a curve for as long as that fits."""

    def __init__(
        self, value_range: Sequence[float] | None = None, *, black_hot: bool = False
    ) -> None:
        self._value_range, self._black_hot = value_range, black_hot
        self._marks, self._slack = np.full(len(_MARKS), np.nan), 0.0

    def __call__(self, pixels: np.ndarray) -> np.ndarray:
        deep = pixels.size and pixels.dtype.kind in "uif" and pixels.dtype != np.uint8
        if self._value_range is not None or not deep:
            return scale_intensity(pixels, self._value_range, black_hot=self._black_hot)
        frame = _as_float(pixels)
        marks = np.percentile(frame[::4, ::4], _MARKS)
        if not np.abs(marks - self._marks).max() <= self._slack:
            self._fit(frame.copy(), pixels.dtype, marks)
        if self._step:
            np.clip(np.rint(np.divide(frame, self._step, out=frame), out=frame), 0, 255, out=frame)
            return np.subtract(255, frame, out=frame) if self._black_hot else frame
        repair_stuck(frame, self._noise)
        return _along(np.negative(frame, out=frame) if self._black_hot else frame, *self._curve)

    def _fit(self, frame: np.ndarray, stored_as: np.dtype, marks: np.ndarray) -> None:
        _repair(frame)
        # A blank frame fits any step, and must not decide for those that follow.
        self._step = _eight_bit_step(frame, stored_as) if np.ptp(frame) else None
        self._noise = noise_sigma(_grid(frame), np.ones(_grid(frame).shape, bool))
        frame *= -1 if self._black_hot else 1
        self._curve = values, levels = scene_curve(frame, _grid(frame))
        runs, rises = np.diff(values), np.diff(levels)
        value_of_a_level = self._step or (runs[rises > 0] / rises[rises > 0]).min()
        self._marks, self._slack = marks, _DRIFT * value_of_a_level * bool(np.ptp(frame))


def _as_float(pixels: np.ndarray) -> np.ndarray:
    """The one copy: all that follows works in place."""
    with np.errstate(over="ignore"):  # float64's limits mean "no data", as infinities do
        frame = pixels.astype(np.float32)
    fill_non_finite(frame, _grid(frame))
    return frame


def _along(frame: np.ndarray, values: np.ndarray, levels: np.ndarray) -> np.ndarray:
    fill_telemetry(frame, values[0], values[-1])
    return _follow(frame, values.tolist(), levels.tolist())


def _follow(frame: np.ndarray, values: Any, levels: Any) -> np.ndarray:
    if np.allclose(np.interp(values, (values[0], values[-1]), (0, 255)), levels):  # a line: faster
        np.clip(frame, values[0], values[-1], out=frame)
        frame -= values[0]
        frame /= values[-1] - values[0]
        frame *= 255
        return np.clip(frame, 0, 255, out=frame)
    for row in range(0, len(frame), _BLOCK_ROWS):
        frame[row : row + _BLOCK_ROWS] = np.interp(frame[row : row + _BLOCK_ROWS], values, levels)
    return frame


def check_value_range(value_range: Sequence[float] | None) -> None:
    if value_range is None:
        return
    if len(value_range) != 2 or not -math.inf < value_range[0] < value_range[1] < math.inf:
        raise InputError(f"The value range must be (low, high) with low < high, not {value_range}")


def _grid(frame: np.ndarray) -> np.ndarray:
    stride = math.ceil(math.sqrt(frame.shape[0] * frame.shape[1] / _SAMPLE_PIXELS))
    return frame[::stride, ::stride]


def _repair(frame: np.ndarray) -> bool:
    """Fills no-data regions and stuck pixels. Says whether there were any."""
    sample = _grid(frame)
    measured = ~np.isin(sample, stuck_values(frame) + outlying_extremes(frame, sample))
    filled = fill_no_data(frame, sample)
    return repair_stuck(frame, noise_sigma(sample, measured)) or filled


def _eight_bit_step(frame: np.ndarray, stored_as: np.dtype) -> float | None:
    """What one grey level is worth, if the frame is an 8-bit picture in a deeper type."""
    if frame.min() < 0:
        return None
    tolerance = 1e-3 if stored_as == np.float16 else 1e-6
    steps = (1, 257, 256) if stored_as.kind in "ui" else (1 / 255, 1, 257, 256)
    brightest = frame.max()

    def on_levels(block: np.ndarray, step: float) -> bool:
        return np.allclose(block / step, np.rint(block / step), rtol=tolerance, atol=0)

    for step in steps:
        blocks = (frame[row : row + _BLOCK_ROWS] for row in range(0, len(frame), _BLOCK_ROWS))
        if brightest < 255.5 * step and all(on_levels(block, step) for block in blocks):
            return step
    return None

"""Brings frames of any depth to the 0..255 that the networks are trained on."""

import math
from collections.abc import Sequence

import numpy as np

from mmir_plugin.data.intensity.bad_pixels import (
    fill_no_data,
    fill_non_finite,
    outlying_extremes,
    repair_stuck,
    stuck_values,
)
from mmir_plugin.errors import InputError

NOISE_LEVELS = 3  # grey levels that one sigma of noise may take up
_SAMPLE_PIXELS = 1 << 19  # statistics of larger frames come from a grid of about this many
_BLOCK_ROWS = 64
# A scene's bulk is its 1st to 99th percentile. These are in units of the bulk's width:
_FOOTROOM = 0.1  # kept below it
_HEADROOM = 0.25  # kept above it, so that a target shows against the brightest background
_REACH = 2.0  # how far above it the range follows the brightest pixel


def scale_intensity(pixels: np.ndarray, value_range: Sequence[float] | None = None) -> np.ndarray:
    """Maps H x W or H x W x C pixels linearly to 0..255, as float32.

    `value_range` gives the values that become 0 and 255. Without it, uint8 is returned as it is,
    an 8-bit picture stored deeper gets its values back, and any other frame is given a range of
    its own, which bad pixels do not move and which does not stretch noise.
    """
    if pixels.size == 0 or pixels.dtype.kind not in "buif":
        raise InputError(f"An image must hold real numbers, not {pixels.shape} of {pixels.dtype}")
    if value_range is None and pixels.dtype == np.uint8:
        return pixels
    check_value_range(value_range)

    with np.errstate(over="ignore"):  # float64's limits mean "no data", as infinities do
        frame = pixels.astype(np.float32)  # the one copy: all that follows works in place
    fill_non_finite(frame, _grid(frame))
    if value_range is None:
        # Tried before the repair too, so that a lone 0 or 255 stays as it would in uint8.
        step = _eight_bit_step(frame, pixels.dtype)
        if step is None and _repair(frame):
            step = _eight_bit_step(frame, pixels.dtype)
        if step is not None:
            frame /= step
            return np.rint(frame, out=frame)
        value_range = _scene_range(frame)

    low, high = value_range
    np.clip(frame, low, high, out=frame)
    frame -= low
    frame /= high - low
    frame *= 255
    return np.clip(frame, 0, 255, out=frame)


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
    return repair_stuck(frame, _noise_sigma(sample, measured)) or filled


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


def _scene_range(frame: np.ndarray) -> tuple[float, float]:
    """From just under the scene's bulk to its brightest target, but never narrow beside noise."""
    sample = _grid(frame)
    stuck = stuck_values(frame) + outlying_extremes(frame, sample)
    live = ~np.isin(sample, stuck)
    if live.mean() < 0.5:  # then black or white is the scene, not a fault in it
        live[...], stuck = True, []
    bottom, top = map(float, np.percentile(sample[live], (1, 99)))
    bulk = top - bottom

    noise = _noise_sigma(sample, live)
    if np.array_equal(sample, np.rint(sample)):
        noise = max(noise, 1.0)  # counts are not known to better than one
    narrowest = 255 * noise / NOISE_LEVELS

    # What lies out of reach is a fault or a glaring target. It turns white and moves nothing.
    reach = _REACH * max(bulk, narrowest) or math.inf
    counted = frame <= top + reach
    for value in stuck:
        counted &= frame != value
    brightest = float(frame.max(where=counted, initial=top))

    low, high = bottom - _FOOTROOM * bulk, max(brightest, top + _HEADROOM * bulk)
    if high == low:
        narrowest = narrowest or abs(low) or 1.0
    spare = max(narrowest - (high - low), 0.0)
    return low - spare / 4, high + spare * 3 / 4  # a plain sky comes out dark grey


def _noise_sigma(sample: np.ndarray, live: np.ndarray) -> float:
    """From differences between nearby pixels, leaving out those across edges and targets."""
    # Two apart and diagonal, since direct neighbours share noise, as do rows and columns.
    differences = np.abs(sample[2:, 2:] - sample[:-2, :-2])[live[2:, 2:] & live[:-2, :-2]]
    if not differences.size:
        return 0.0
    median, nearly_all = np.percentile(differences, (50, 95))
    cutoff = 5 * median or nearly_all  # the median is 0 where noise is under one stored step
    return math.sqrt(np.square(differences[differences <= cutoff], dtype=np.float64).mean() / 2)

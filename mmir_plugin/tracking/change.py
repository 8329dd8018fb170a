"""What is new in a frame: neither part of the scene, nor fixed to the sensor as text is."""

from collections import deque
from typing import NamedTuple

import cv2
import numpy as np

from mmir_plugin.tracking.camera import STILL

_AGES = (4, 8, 13, 19, 26)  # of the frames whose median is the background
_SPOT = 0.9  # the sigma of the smallest target
_NEAR, _AROUND = 9, 31  # the sides of a spot's own square, and of its surroundings
_LEAST_NOISE = 0.35  # grey levels: compression leaves a still picture with none


class Change(NamedTuple):
    """
    Attributes:
        difference: The frame less its background, in grey levels.
        surprise: How far that stands out from the differences around it, in their own units.
    """

    difference: np.ndarray
    surprise: np.ndarray


class Background:
    def __init__(self) -> None:
        self._past: deque[list[np.ndarray]] = deque(maxlen=_AGES[-1])

    def compare(self, grey: np.ndarray, motion: np.ndarray) -> Change | None:
        """With the frames before, if there are any. `motion` leads from the last to this one."""
        for entry in self._past:
            entry[1] = motion @ entry[1]
        change = self._change(grey) if self._past else None
        self._past.appendleft([grey, STILL])
        return change

    def _change(self, grey: np.ndarray) -> Change:
        height, width = grey.shape
        past = [self._past[(age * len(self._past) - 1) // _AGES[-1]] for age in _AGES]
        aligned = [grey]
        for earlier, to_now in past:
            # What one frame did not see is taken from the next, or at last from this one.
            aligned.append(aligned[-1].copy())
            cv2.warpAffine(
                earlier, to_now[:2], (width, height), aligned[-1], borderMode=cv2.BORDER_TRANSPARENT
            )
        by_scene = _spots(grey, _median(aligned[1:]))
        by_sensor = _spots(grey, _median([x for x, _ in past]))
        scene_error, sensor_error = (_mean(np.abs(x), _NEAR) for x in (by_scene, by_sensor))
        difference = np.where(sensor_error < scene_error, by_sensor, by_scene)

        power = difference * difference
        inner, outer = _mean(power, _NEAR) * _NEAR**2, _mean(power, _AROUND) * _AROUND**2
        around = np.maximum(outer - inner, 0) / (_AROUND**2 - _NEAR**2)
        return Change(difference, difference / np.sqrt(around + _LEAST_NOISE**2))


def spots_in(image: np.ndarray) -> np.ndarray:
    """A float image less its grain and its broad shading."""
    return cv2.GaussianBlur(image, (5, 5), _SPOT) - _mean(image, 15)


def _spots(grey: np.ndarray, background: np.ndarray) -> np.ndarray:
    return spots_in(cv2.subtract(grey, background, dtype=cv2.CV_32F))


def _mean(image: np.ndarray, side: int) -> np.ndarray:
    return cv2.blur(image, (side, side))


def _median(images: list[np.ndarray]) -> np.ndarray:
    """Of five, by comparisons alone, which is a hundred times faster than sorting."""
    a, b, c, d, e = images
    low = np.maximum(np.minimum(a, b), np.minimum(c, d))
    high = np.minimum(np.maximum(a, b), np.maximum(c, d))
    return np.maximum(np.minimum(low, high), np.minimum(np.maximum(low, high), e))

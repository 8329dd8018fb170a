"""What is new in a frame: neither part of the scene, nor fixed to the sensor as text is."""

from collections import deque
from typing import NamedTuple

import cv2
import numpy as np

from mmir_plugin.tracking.camera import STILL

_AGES = (6, 14, 26)  # of the frames whose median is the background
_SPOT = 0.9  # the sigma of the smallest target
_NEAR, _AROUND = 3, 9  # in fours of pixels: a spot's own square, and its surroundings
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
        background, on_sensor = _median(aligned[1:]), _median([x for x, _ in past])
        # Each place takes whichever of the two explains it better. Statistics need no detail.
        half = _shrunk(grey)
        by_scene, by_sensor = (_misfit(half, _shrunk(x)) for x in (background, on_sensor))
        fixed = _enlarged(cv2.compare(by_sensor, by_scene, cv2.CMP_LT), grey)
        cv2.copyTo(on_sensor, fixed, background)
        difference = spots_in(cv2.subtract(grey, background, dtype=cv2.CV_32F))

        power = _shrunk(_shrunk(cv2.multiply(difference, difference)))
        inner, outer = (cv2.boxFilter(power, -1, (x, x), normalize=False) for x in (_NEAR, _AROUND))
        around = np.maximum(outer - inner, 0) / (_AROUND**2 - _NEAR**2)
        gain = _enlarged(1 / np.sqrt(around + _LEAST_NOISE**2), grey, cv2.INTER_LINEAR)
        return Change(difference, cv2.multiply(difference, gain, gain))


def spots_in(image: np.ndarray) -> np.ndarray:
    """A float image less its grain and its broad shading."""
    shading = _enlarged(cv2.blur(_shrunk(image), (7, 7)), image, cv2.INTER_LINEAR)
    return cv2.subtract(cv2.GaussianBlur(image, (5, 5), _SPOT), shading, shading)


def _misfit(grey: np.ndarray, background: np.ndarray) -> np.ndarray:
    """How much they differ about each place, apart from what a change of gain adds."""
    difference = cv2.subtract(grey, background, dtype=cv2.CV_16S)
    detail = cv2.convertScaleAbs(difference - cv2.blur(difference, (7, 7)))
    return cv2.boxFilter(detail, cv2.CV_16U, (5, 5), normalize=False)


def _shrunk(image: np.ndarray) -> np.ndarray:
    size = [(side + 1) // 2 for side in image.shape[::-1]]
    return cv2.resize(image, size, interpolation=cv2.INTER_LINEAR)


def _enlarged(image: np.ndarray, like: np.ndarray, how: int = cv2.INTER_NEAREST) -> np.ndarray:
    return cv2.resize(image, like.shape[::-1], interpolation=how)


def _median(images: list[np.ndarray]) -> np.ndarray:
    """Of three, by comparisons alone, which is far faster than sorting."""
    first, second, third = images
    low, high = cv2.min(first, second), cv2.max(first, second)
    return cv2.max(low, cv2.min(high, third, high), low)

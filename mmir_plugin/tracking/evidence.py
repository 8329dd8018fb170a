"""Whether a track is a target: it must stand out, and move against both the scene and the sensor.

A lamp is fixed to the one. Text, a reticle and bad pixels are fixed to the other.
"""

from collections import deque

import numpy as np

from mmir_plugin.tracking.camera import carried
from mmir_plugin.tracking.sightings import ISOLATED, Sighting

CLEAR = 7.0
"""The surprise at which a change counts, where the network sees nothing."""

_CLEAR_IF_DETECTED = 4.5
_FAINT, _CLEAR_IF_FAINT = 30, 14.0  # most specks of so few grey levels are far birds and insects
_NEW, _ALONE = 0.4, 0.85  # a novelty, and an isolation
_VOTES, _VOTES_IF_DETECTED, _VOTING = 5, 2, 8  # so many of so many frames
_MEMORY, _LATELY = 30, 8  # frames
# In pixels:
_TRAVEL, _CREEP, _FAR, _RESTING = 1.5, 0.12, 6.0, 4.0
_AT_REST = 0.4  # in a frame
_SLIP = 0.05  # for each pixel that the camera turns


class Evidence:
    def __init__(self) -> None:
        self._votes: deque[float] = deque(maxlen=_MEMORY)
        # For the first and the recent sightings: the place on the sensor, where the scene has
        # since taken that place, and how far the camera has turned meanwhile.
        self._on_sensor, self._in_scene = np.empty((0, 2)), np.empty((0, 2))
        self._turned = np.empty(0)
        self._confirmed = self._went_far = self._alone = self._detected = self._resting = False

    def carry(self, motion: np.ndarray) -> None:
        before, self._in_scene = self._in_scene, carried(self._in_scene, motion)
        steps = np.hypot(*(self._in_scene - before).T)
        self._turned += steps * (steps > _AT_REST)

    def add(self, sighting: Sighting | None) -> None:
        if sighting is None:
            self._votes.append(0)
            return
        self._detected = sighting.detection is not None
        # Under a still camera, a spot on an empty sky shows the least creep.
        self._alone = (
            self._detected and sighting.isolation > _ALONE and not self._turned[-_MEMORY:].any()
        )
        self._votes.append(vote := vote_of(sighting, alone=self._alone))
        if vote and sum(list(self._votes)[-_VOTING:]) > 0.99:
            on_sensor, in_scene = (
                np.hypot(*(x - sighting.place).T) for x in (self._on_sensor, self._in_scene)
            )
            travel = np.minimum(on_sensor, in_scene - _SLIP * self._turned)
            creep = max(_CREEP, 2 * (1 - sighting.isolation))  # beyond what noise would move it
            # A digit that changes seems to move a little.
            usual = _RESTING if sighting.crowded else _TRAVEL
            least = np.where(self._alone & (self._turned == 0), creep, usual)
            self._confirmed |= bool((travel > least).any())
            self._went_far |= bool((travel > _FAR).any())
        moves = [x[-_LATELY:][:1] - sighting.place for x in (self._on_sensor, self._in_scene)]
        self._resting = bool((np.linalg.norm(moves, axis=2) < _RESTING).any())
        self._on_sensor = _remembered(self._on_sensor, sighting.place)
        self._in_scene = _remembered(self._in_scene, sighting.place)
        self._turned = _remembered(self._turned, 0.0)

    def is_under_way(self) -> bool:
        """Such a target cannot be a spot that was there before it, as a lamp in its path was."""
        return self._confirmed and not self._resting

    def __bool__(self) -> bool:
        """One that has gone far may hover for as long as the network sees it."""
        hovering = self._detected and (self._went_far or self._alone)
        return self._confirmed and (hovering or any(self._votes))


class Persistence:
    """For a box detector, whose objects need not move: it is enough to be seen a few times."""

    def __init__(self) -> None:
        self._sightings = 0

    def carry(self, motion: np.ndarray) -> None:
        pass

    def add(self, sighting: Sighting | None) -> None:
        self._sightings += sighting is not None

    def is_under_way(self) -> bool:
        return False

    def __bool__(self) -> bool:
        return self._sightings >= 3


def vote_of(sighting: Sighting, *, alone: bool = False) -> float:
    """Its share of what confirms a track."""
    if sighting.isolation <= ISOLATED or (sighting.novelty < _NEW and not alone):
        return 0
    if sighting.detection is None:
        clear = CLEAR if sighting.height > _FAINT else _CLEAR_IF_FAINT
        return (sighting.surprise > clear) / _VOTES
    return (sighting.surprise > _CLEAR_IF_DETECTED) / _VOTES_IF_DETECTED


def is_a_hint(sighting: Sighting) -> bool:
    """Whether it is enough to go on with a track that is confirmed already."""
    return sighting.novelty > _NEW * 3 / 4


def _remembered(past: np.ndarray, new: np.ndarray | float) -> np.ndarray:
    return np.concatenate([past[:1], past[1:][1 - _MEMORY :], [new]])

"""Links sightings into tracks. It goes by distance, since a tiny target outruns its own box."""

from collections.abc import Callable, Iterator, Sequence
from itertools import count

import cv2
import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from mmir_plugin.tracking.evidence import Evidence, Persistence, is_a_hint, vote_of
from mmir_plugin.tracking.sightings import Sighting

# Sigmas in pixels and frames: of a sighting's place, of a first speed, and of a speed's change.
_JITTER, _FIRST_SPEED, _SWERVE = 0.7, 2.5, 0.4
_SMALL = 16  # for a larger object, those grow with its side
_GATE = 3.5  # sigmas
_WIDEST_GATE, _JERK = 20, 35  # pixels
_PATIENCE, _FIRST_PATIENCE, _BRIDGED = 25, 2, 2  # frames unseen: kept, unconfirmed, reported
_FORBIDDEN = 1e6


class Track:
    """
    Attributes:
        id: Counts from 1, and is 0 until the track is confirmed.
        missed: The frames since its `last` sighting.
    """

    def __init__(self, first: Sighting, evidence: Evidence | Persistence) -> None:
        self.id, self.missed, self.last, self.evidence = 0, 0, first, evidence
        self.scale = max(float((first.box[2:] - first.box[:2]).max()) / _SMALL, 1)
        self._filter = cv2.KalmanFilter(4, 2, 0, cv2.CV_64F)  # place, and speed against the scene
        self._filter.measurementMatrix = np.eye(2, 4)
        self._filter.measurementNoiseCov = np.eye(2) * (self.scale * _JITTER) ** 2
        self._filter.errorCovPost = np.diag(self.scale * np.repeat([_JITTER, _FIRST_SPEED], 2)) ** 2
        self._filter.statePost = np.array([*first.place, 0, 0], float)[:, None]
        evidence.add(first)

    @property
    def place(self) -> np.ndarray:
        return self._filter.statePost[:2, 0]

    @property
    def spread(self) -> float:
        """The sigma of where it will be sighted."""
        return float(self._filter.errorCovPost[0, 0] + (self.scale * _JITTER) ** 2) ** 0.5

    def advance(self, motion: np.ndarray, transition: np.ndarray, steps: int) -> None:
        self._filter.transitionMatrix = transition
        self._filter.processNoiseCov = np.eye(4) * steps * (self.scale * _SWERVE) ** 2
        state = self._filter.predict()
        state[:2, 0] += motion[:2, 2]
        self._filter.statePre, self._filter.statePost = state, state.copy()
        self.evidence.carry(motion)

    def see(self, sighting: Sighting) -> None:
        place = sighting.place[:, None].astype(float)
        if np.hypot(*(sighting.place - self.place)) > _GATE * self.spread:
            # A jerk of the camera, which says nothing of the target's speed.
            self._filter.statePre = np.vstack([place, self._filter.statePre[2:]])
        self._filter.correct(place)
        self.missed, self.last = 0, sighting
        self.evidence.add(sighting)

    def miss(self) -> None:
        self.missed += 1
        self.evidence.add(None)


class Tracks:
    def __init__(self, new_evidence: Callable[[], Evidence | Persistence]) -> None:
        self._new_evidence, self._ids = new_evidence, count(1)
        self._all: list[Track] = []

    def doubt(self) -> None:
        """After a cut, each track must be confirmed again. One that is keeps its id."""
        for track in self._all:
            track.evidence = self._new_evidence()

    def confirmed(self) -> set[int]:
        """The ids that may still be reported."""
        return {track.id for track in self._all if track.id}

    def update(self, sightings: Sequence[Sighting], motion: np.ndarray, steps: int) -> list[Track]:
        """The tracks to report, in a frame that comes `steps` after the last."""
        transition = np.kron([[1, steps], [0, 1]], motion[:2, :2])
        for track in self._all:
            track.advance(motion, transition, steps)
        strong = [x for x in sightings if x.detection is not None or vote_of(x)]
        taken: dict[Track, Sighting] = {}

        def link(tracks: list[Track], offered: Sequence[Sighting], reach: float = 0) -> None:
            used = set(taken.values())
            waiting, free = (
                [x for x in tracks if x not in taken],
                [x for x in offered if x not in used],
            )
            taken.update(_pairs(waiting, free, reach))

        targets = [track for track in self._all if track.evidence]
        link(self._all, strong)
        link(targets, [x for x in sightings if is_a_hint(x)])
        link(targets, [x for x in strong if vote_of(x)], _JERK)

        for track in self._all:
            if track in taken:
                track.see(taken[track])
            else:
                track.miss()
        used = set(taken.values())
        self._all = [x for x in self._all if x.missed <= (_PATIENCE if x.id else _FIRST_PATIENCE)]
        self._all += [Track(x, self._new_evidence()) for x in strong if x not in used]
        shown = [x for x in self._all if x.evidence and x.missed <= _BRIDGED]
        for track in shown:
            track.id = track.id or next(self._ids)
        return shown


def _pairs(
    tracks: Sequence[Track], sightings: Sequence[Sighting], reach: float
) -> Iterator[tuple[Track, Sighting]]:
    """The likeliest pairs of one class, each within its track's gate or within `reach`."""
    if not tracks or not sightings:
        return
    spreads, scales = np.array([(x.spread, x.scale) for x in tracks]).T[..., None]
    distances = cdist([x.place for x in tracks], [x.place for x in sightings])
    allowed = distances <= np.maximum(np.minimum(_GATE * spreads, _WIDEST_GATE * scales), reach)
    allowed &= np.array([[x.last.label] for x in tracks]) == [x.label for x in sightings]
    allowed &= [[not x.evidence.is_under_way()] for x in tracks] | np.array(
        [*map(is_a_hint, sightings)]
    )
    costs = np.where(allowed, (distances / spreads) ** 2 / 2 + 2 * np.log(spreads), _FORBIDDEN)
    for row, column in zip(*linear_sum_assignment(costs), strict=True):
        if allowed[row, column]:
            yield tracks[row], sightings[column]

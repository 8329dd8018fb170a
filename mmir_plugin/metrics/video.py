"""Scores alarms in video: what was found, how soon, and how much was false."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import count
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from mmir_plugin.metrics.nearness import HIT, distances_to, pairs_within

_SAME_TARGET, _HIDDEN = 50, 30  # pixels and frames, within which labels without ids are linked


class Alarms(NamedTuple):
    """One frame's. `tracks` is `None` where nothing was tracked."""

    places: np.ndarray
    scores: np.ndarray
    tracks: Sequence[int] | None


@dataclass(frozen=True)
class ClipScore:
    """
    Attributes:
        hits, false: The scores of the alarms of each kind.
        delays: For each target, the frames from its first label to its first hit, or NaN.
    """

    frames: int
    seconds: float
    targets: int
    hits: list[float]
    false: list[float]
    delays: list[float]
    false_tracks: float
    breaks: float


def score_clip(alarms: Mapping[int, Alarms], labels: np.ndarray, seconds: float) -> ClipScore:
    """`labels` are the rows of `read_mot`. A frame with no entry in `alarms` is missed."""
    by_frame = defaultdict(list)
    for row in labels:
        by_frame[int(row[0])].append(row)
    hits: list[float] = []
    false: list[float] = []
    balance: Counter[int] = Counter()  # of each track: its hits, less its false alarms
    first: dict[int, int] = {}  # these three are by target
    delays: dict[int, int] = {}
    follower: dict[int, int] = {}
    breaks, identities = 0, _Identities()
    for frame in sorted(by_frame.keys() | alarms.keys()):
        rows = np.reshape(by_frame[frame], (-1, 7))
        corners, ignored = np.hstack([rows[:, 2:4], rows[:, 2:4] + rows[:, 4:6]]), rows[:, 6] > 0
        targets = identities.of(frame, rows[~ignored])
        for target in targets:
            first.setdefault(target, frame)
        if frame not in alarms:
            continue
        places, scores, tracks = alarms[frame]
        hit = dict(pairs_within(distances_to(places, corners[~ignored]), HIT))
        excused = (distances_to(places, corners[ignored]) <= HIT).any(1)
        for index, score in enumerate(scores.tolist()):
            if excused[index] and index not in hit:
                continue
            (hits if index in hit else false).append(score)
            if tracks:
                balance[tracks[index]] += 1 if index in hit else -1
        for index, target in ((index, targets[row]) for index, row in hit.items()):
            delays.setdefault(target, frame - first[target])
            if tracks:
                breaks += follower.get(target, tracks[index]) != tracks[index]
                follower[target] = tracks[index]
    tracked = all(frame.tracks is not None for frame in alarms.values())
    return ClipScore(
        len(alarms),
        seconds,
        int((labels[:, 6] == 0).sum()),
        hits,
        false,
        [delays.get(target, math.nan) for target in first],
        sum(lead < 0 for lead in balance.values()) if tracked else math.nan,
        breaks if tracked else math.nan,
    )


def summarize(clips: Sequence[ClipScore]) -> dict[str, float]:
    def share(part: float, whole: float) -> float:
        return part / whole if whole else math.nan

    frames, targets = sum(x.frames for x in clips), sum(x.targets for x in clips)
    delays = [delay for clip in clips for delay in clip.delays]
    found = [delay for delay in delays if not math.isnan(delay)]
    minutes = sum(x.seconds for x in clips) / 60
    return {
        "Pd": share(100 * sum(len(x.hits) for x in clips), targets),
        "false_alarms_per_frame": share(sum(len(x.false) for x in clips), frames),
        "false_tracks_per_minute": share(sum(x.false_tracks for x in clips), minutes),
        "frames_to_first_alarm": float(np.median(found)) if found else math.nan,
        "targets_never_found": len(delays) - len(found),
        "track_breaks": sum(x.breaks for x in clips),
        "frames": frames,
        "labels": targets,
    }


def curve(clips: Sequence[ClipScore]) -> np.ndarray:
    """2 x N: false alarms a frame and Pd, as ever weaker alarms are let in."""
    hits, false = (np.sort([s for x in clips for s in getattr(x, k)]) for k in ("hits", "false"))
    scores = np.r_[hits, false]
    steps = np.unique(np.quantile(scores, np.linspace(0, 1, 101)))[::-1] if len(scores) else [0]
    frames, targets = sum(x.frames for x in clips), sum(x.targets for x in clips)
    passing = np.array([len(kind) - np.searchsorted(kind, steps) for kind in (false, hits)])
    return passing / [[frames or math.nan], [targets / 100 or math.nan]]


class _Identities:
    """Labels that have no id get that of the nearest one just before them."""

    def __init__(self) -> None:
        self._recent: dict[int, tuple[int, np.ndarray]] = {}
        self._unused = count(-1, -1)

    def of(self, frame: int, rows: np.ndarray) -> list[int]:
        ids, unnamed = rows[:, 1].astype(int), np.flatnonzero(rows[:, 1] < 0)
        self._recent = {key: x for key, x in self._recent.items() if frame - x[0] <= _HIDDEN}
        middles, known = (rows[:, 2:4] + rows[:, 4:6] / 2)[unnamed], list(self._recent)
        before = np.reshape([place for _, place in self._recent.values()], (-1, 2))
        linked = dict(pairs_within(cdist(middles, before), _SAME_TARGET))
        for index, (row, middle) in enumerate(zip(unnamed, middles, strict=True)):
            ids[row] = known[linked[index]] if index in linked else next(self._unused)
            self._recent[int(ids[row])] = frame, middle
        return ids.tolist()

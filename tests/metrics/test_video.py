import math
from itertools import permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmir_plugin.metrics.video import Alarms, curve, score_clip, summarize


def alarms(*found):
    """Each is x, y and a track."""
    rows = np.reshape(found, (-1, 3))
    return Alarms(rows[:, :2].astype(float), np.ones(len(rows)), rows[:, 2].astype(int).tolist())


@pytest.mark.parametrize(
    ("place", "hit"), [((15, 25), 1), ((24, 25), 1), ((24.1, 25), 0), ((7, 17), 0), ((8, 17), 1)]
)
def test_a_hit_is_within_four_pixels_of_the_box(place, hit):
    score = score_clip({0: alarms((*place, 1))}, np.array([[0, -1, 10, 20, 10, 10, 0]]), 1)
    assert (len(score.hits), len(score.false)) == (hit, 1 - hit)


def test_a_clip_worked_by_hand():
    labels = np.array(
        [[n, -1, 10 + n, 10, 0, 0, 0] for n in range(10)] + [[5, -1, 200, 200, 0, 0, 0]]
    )
    frames = {n: alarms() for n in range(2)}
    frames |= {n: alarms((10 + n, 10, 1 if n < 6 else 3)) for n in range(2, 9)}
    frames[4] = alarms((14, 10, 1), (15, 11, 2), (90, 90, 4))
    assert summarize([score_clip(frames, labels, seconds=30)]) == {
        "Pd": pytest.approx(100 * 7 / 11),
        "false_alarms_per_frame": pytest.approx(2 / 9),
        "false_tracks_per_minute": 4,
        "frames_to_first_alarm": 2,
        "targets_never_found": 1,
        "track_breaks": 1,
        "frames": 9,
        "labels": 11,
    }


def test_without_tracks_or_targets_some_figures_are_undefined():
    score = score_clip({0: alarms((1, 1, 0))._replace(tracks=None)}, np.empty((0, 7)), math.nan)
    figures = summarize([score])
    assert figures["false_alarms_per_frame"] == 1
    assert all(math.isnan(figures[x]) for x in ("Pd", "false_tracks_per_minute", "track_breaks"))


@given(st.integers(0, 10_000))
def test_as_many_targets_are_hit_as_any_pairing_allows(seed):
    rng = np.random.default_rng(seed)
    places, targets = rng.uniform(0, 14, (4, 2)), rng.uniform(0, 14, (rng.integers(5), 2))
    labels = np.array([[0, -1, x, y, 0, 0, 0] for x, y in targets]).reshape(-1, 7)
    score = score_clip({0: Alarms(places, rng.random(4), None)}, labels, 1)
    most = max(
        sum(math.dist(place, target) <= 4 for place, target in zip(order, targets, strict=False))
        for order in permutations(places)
    )
    assert (len(score.hits), len(score.false)) == (most, 4 - most)
    figures = summarize([score])
    expected = [figures["false_alarms_per_frame"], figures["Pd"]]
    assert curve([score])[:, -1] == pytest.approx(expected, nan_ok=True)


def test_an_ignored_label_is_neither_missed_nor_a_false_alarm():
    labels = np.array([[0, 1, 10, 10, 4, 4, 1], [0, 2, 50, 50, 4, 4, 1]])
    score = score_clip({0: alarms((12, 12, 1))}, labels, 1)
    assert (score.targets, score.hits, score.false, score.false_tracks) == (0, [], [], 0)

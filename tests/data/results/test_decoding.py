import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmir_plugin.data.results.decoding import decode_detections


def test_a_worked_example():
    logits = np.array([[0.0, -9.0], [40.0, 50.0], [-8.0, -7.0]])
    boxes = np.array([[0.5, 0.5, 0.2, 0.4], [0.0, 1.0, 0.5, 0.5], [0.5, 0.5, 1.0, 1.0]])
    corners, scores, labels = decode_detections(logits, boxes, (100, 200))
    assert corners == pytest.approx(np.array([[0, 75, 50, 100]] * 2 + [[80, 30, 120, 70]]))
    assert scores == pytest.approx([1, 1, 0.5])
    assert labels.tolist() == [1, 0, 0]


@given(st.integers(1, 20), st.integers(1, 4), st.none() | st.integers(0, 100))
def test_the_best_pairs_come_first_and_lie_inside_the_image(queries, classes, limit):
    rng = np.random.default_rng(0)
    logits, boxes = rng.normal(size=(queries, classes)), rng.random((queries, 4))
    corners, scores, _ = decode_detections(logits, boxes, (30, 50), limit)
    ranked = sorted((1 / (1 + np.exp(-logits))).flat, reverse=True)
    assert scores == pytest.approx(ranked[: queries if limit is None else limit], rel=1e-5)
    assert (corners >= 0).all() and (corners <= [50, 30, 50, 30]).all()

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from mmir_plugin.data.annotations.records import Box
from mmir_plugin.data.irstd.outlines import TARGET, UNSURE, derive_labels

ROWS, COLUMNS = np.indices((64, 80))


@settings(deadline=None, derandomize=True)
@given(
    sigma=st.floats(1, 3),
    slope=st.floats(-1, 1),
    depth=st.sampled_from([(1, 0), (12, 7000)]),
    slack=st.tuples(*[st.integers(0, 2)] * 4),
    miss=st.tuples(*[st.floats(-1, 1)] * 2),
)
def test_a_spot_is_outlined_where_it_has_a_third_of_its_height(sigma, slope, depth, slack, miss):
    spot = np.exp(-((COLUMNS - 40) ** 2 + (ROWS - 30) ** 2) / (2 * sigma**2))
    frame = (
        np.random.default_rng(0).normal(100 + slope * COLUMNS + 90 * spot, 0.5) * depth[0]
        + depth[1]
    )
    reach = int(1.7 * sigma)
    box = np.array([40 - reach, 30 - reach, 41 + reach, 31 + reach]) + np.multiply(
        slack, [-1, -1, 1, 1]
    )
    for mark in (Box(tuple(box), "a"), Box.around([40.5 + miss[0], 30.5 + miss[1]], "a")):
        labels = derive_labels(frame, [mark])
        assert (labels[spot > 0.42] == TARGET).all() and not labels[spot < 0.2].any()


def test_a_cold_target_in_a_box():
    frame = np.full((64, 80), 200, np.uint8)
    frame[10:13, 20:24] = 90
    np.testing.assert_array_equal(derive_labels(frame, [Box((18, 9, 26, 15), "a")]), frame < 200)


def test_a_mark_on_nothing_and_an_ignored_one_are_unsure():
    marks = [Box((10, 10, 14, 13), "a"), Box((70, 60, 90, 70), "a", ignored=True)]
    labels = derive_labels(np.full((64, 80), 50, np.uint8), marks)
    assert (labels == UNSURE).sum() == np.count_nonzero(labels) == 4 * 3 + 10 * 4


@pytest.mark.parametrize("place", [(0, 0), (80, 64), (79.5, 0.5)])
def test_a_point_on_the_frames_edge(place):
    frame = np.zeros((64, 80, 3), np.uint8)
    frame[0, 0] = frame[-1, -1] = frame[0, -1] = 255
    assert (derive_labels(frame, [Box.around(place, "a")]) == TARGET).sum() == 1


def test_a_polygon_is_taken_as_it_was_drawn():
    corners = [10, 10, 30, 10, 30, 20, 20, 20, 20, 30, 10, 30]
    drawn = Image.new("1", (80, 64))
    for box in ((10, 10, 29, 19), (10, 10, 19, 29)):
        ImageDraw.Draw(drawn).rectangle(box, 1)
    np.testing.assert_array_equal(
        derive_labels(np.zeros((64, 80)), [Box.around(corners, "a")]), drawn
    )


@pytest.mark.parametrize("length", [44, 78])
def test_no_part_of_a_long_target_near_its_point_is_taught_as_background(length):
    frame = np.full((64, 80), 50, np.uint8)
    frame[30:35, 40 - length // 2 : 40 + length // 2] = 200
    labels = derive_labels(frame, [Box.around([40.5, 32.5], "a")])
    assert labels[30:35, 18:62].all() and not (labels[frame == 50] == TARGET).any()

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mmir_plugin.metrics.boxes import iou, share_inside

BOXES = st.lists(st.tuples(*[st.integers(0, 8)] * 4), max_size=5)


def pixels(box):
    return {(x, y) for x in range(box[0], box[2]) for y in range(box[1], box[3])}


@given(BOXES, BOXES)
def test_overlaps_equal_counted_pixels_even_for_empty_and_inverted_boxes(first, second):
    arrays = [np.reshape(boxes, (-1, 4)).astype(float) for boxes in (first, second)]
    overlaps, shares = iou(*arrays), share_inside(*arrays)
    assert overlaps.shape == shares.shape == (len(first), len(second))
    for i, j in np.ndindex(overlaps.shape):
        a, b = pixels(first[i]), pixels(second[j])
        assert overlaps[i, j] == len(a & b) / max(len(a | b), 1)
        assert shares[i, j] == len(a & b) / max(len(a), 1)

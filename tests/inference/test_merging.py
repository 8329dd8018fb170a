import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mmir_plugin.inference import merging
from mmir_plugin.inference.merging import are_parts, merge_boxes


def merged(boxes, tiles, labels=None):
    """The boxes are given best first."""
    labels = np.array(labels or [0] * len(boxes))
    boxes = np.array(boxes, float).reshape(-1, 4)
    return merge_boxes(boxes, -np.arange(len(boxes)), labels, np.array(tiles)).tolist()


def test_four_sightings_become_the_best_one():
    assert merged([[n, 0, 20 + n, 20] for n in range(4)], tiles=[3, 1, 0, 2]) == [0]
    assert merged([], tiles=[]) == []


def test_neighbours_survive_however_much_they_overlap():
    left, right = [0, 0, 20, 20], [4, 0, 24, 20]
    assert merged([left, right], tiles=[0, 0]) == [0, 1]
    assert merged([left, left, right], tiles=[0, 1, 1]) == [0, 2]
    assert merged([left, right, right, left], tiles=[0, 0, 1, 1]) == [0, 1]


def test_other_classes_and_a_small_face_before_a_large_one_survive():
    assert merged([[0, 0, 9, 9]] * 2, tiles=[0, 1], labels=[0, 1]) == [0, 1]
    assert merged([[0, 0, 90, 90], [40, 40, 50, 50]], tiles=[0, 1]) == [0, 1]


@given(st.integers(0, 1000))
def test_with_a_tile_for_each_box_merging_is_plain_suppression(seed):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 40, (60, 2))
    boxes = np.hstack([corners, corners + rng.uniform(2, 40, (60, 2))]).tolist()

    def overlap(a, b):
        shared = np.prod([max(0, min(a[k + 2], b[k + 2]) - max(a[k], b[k])) for k in (0, 1)])
        return shared / (sum((c[2] - c[0]) * (c[3] - c[1]) for c in (a, b)) - shared)

    kept = []
    for index, box in enumerate(boxes):
        if all(overlap(box, boxes[other]) < merging.SAME_OBJECT_IOU for other in kept):
            kept.append(index)
    assert merged(boxes, tiles=range(60)) == kept


def test_a_panoramas_boxes_are_compared_only_with_their_neighbours(monkeypatch):
    pairs, iou = [], merging.iou
    monkeypatch.setattr(merging, "iou", lambda a, b: pairs.append(len(a) * len(b)) or iou(a, b))
    faces = [[12 * n, 0, 12 * n + 10, 10] for n in range(3000)]
    assert merged(faces * 2, tiles=[0] * 3000 + [1] * 3000) == list(range(3000))
    assert sum(pairs) <= 3 * 3000


def test_a_part_is_inside_a_sure_box_of_its_class_from_a_coarser_level():
    def is_part(box=(10, 10, 40, 40), score=0.7, label=0, level=0):
        boxes = np.array([(0, 0, 100, 100), box], float)
        parts = are_parts(boxes, *map(np.array, ([0.6, score], [0, label], [1, level])))
        assert not parts[0]
        return parts[1]

    assert is_part()
    assert not is_part(box=(80, 10, 110, 40))
    assert not is_part(score=0.9)
    assert not is_part(label=1)
    assert not is_part(level=1)

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmir_plugin.metrics.boxes import corners_to_sizes
from mmir_plugin.metrics.wider import SUBSETS, summarize
from tests.detection_cases import random_images


def inclusive_iou(a, b):
    width = max(min(a[0] + a[2], b[0] + b[2]) - max(a[0], b[0]) + 1, 0)
    height = max(min(a[1] + a[3], b[1] + b[3]) - max(a[1], b[1]) + 1, 0)
    return width * height / ((a[2] + 1) * (a[3] + 1) + (b[2] + 1) * (b[3] + 1) - width * height)


def plain_ap(detections, truth, subset):
    scores = [row[4] for rows in detections.values() for row in rows]
    low, high = min(scores), max(scores)
    verdicts, total = [], 0
    for name, (faces, kept) in truth.items():
        total += kept[:, subset].sum()
        taken = set()
        for row in sorted(detections[name].tolist(), key=lambda row: -row[4]):
            overlaps = [inclusive_iou(row, face) for face in faces]
            hit = False
            if overlaps and max(overlaps) >= 0.5:
                face = overlaps.index(max(overlaps))
                if not kept[face, subset]:
                    continue
                hit = face not in taken
                taken.add(face)
            verdicts.append((float((row[4] - low) / (high - low)), hit))
    if not total:
        return math.nan
    points = []
    for step in range(1, 1001):
        above = [hit for score, hit in verdicts if score >= 1 - step / 1000]
        points.append((sum(above) / total, sum(above) / max(len(above), 1)))
    area = reached = 0
    for index, (recall, _) in enumerate(points):
        if recall > reached:
            area += (recall - reached) * max(precision for _, precision in points[index:])
            reached = recall
    return 100 * area


@given(st.integers(0, 10**6))
def test_equals_the_protocol_in_plain_loops(seed):
    rng = np.random.default_rng(seed)
    detections, truth = {}, {}
    for name, image in zip("abcd", random_images(seed), strict=True):
        detections[name] = np.column_stack([corners_to_sizes(image.boxes), image.scores * 7 - 2])
        kept = rng.random((len(image.true_boxes), 3)) < [0.2, 0.6, 0.9]
        truth[name] = corners_to_sizes(image.true_boxes), kept
    result = summarize(detections, truth)
    expected = [plain_ap(detections, truth, subset) for subset in range(3)]
    assert [result[subset] for subset in SUBSETS] == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize(
    ("rows", "hard"),
    [([], 0), ([[0, 0, 4, 9, 0.3]], 100), ([[0, 0, 3.9, 9, 0.3]], 0)],
    ids=["nothing found", "one score, IoU exactly a half", "just under"],
)
def test_edges(rows, hard):
    truth = {"a": (np.array([[0.0, 0, 9, 9]]), np.array([[False, True, True]]))}
    result = summarize({"a": np.reshape(rows, (-1, 5))}, truth)
    assert math.isnan(result["easy"])
    assert result["hard"] == hard

import math
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import trapezoid

from mmir_plugin.metrics.boxes import ImageBoxes, areas, corners_to_sizes, iou
from mmir_plugin.metrics.coco import coco_figures
from mmir_plugin.metrics.detection import evaluate, match_image, summarize
from tests.detection_cases import random_images

SEEDS = st.integers(0, 10**6)


def one_class(boxes, truth, ignored=()):
    boxes, truth = (np.reshape(rows, (-1, 4)).astype(float) for rows in (boxes, truth))
    scores = np.linspace(0.9, 0.5, len(boxes))
    flags = np.isin(np.arange(len(truth)), ignored)
    return ImageBoxes(boxes, scores, np.zeros(len(boxes), int), truth, 0 * flags, flags)


def grid(count):
    return np.arange(count)[:, None] * [20, 0, 20, 0] + [0, 0, 10, 10]


def plain_class(images, label):
    verdicts, total = [], 0
    for image in images:
        truth = image.true_boxes[image.true_labels == label]
        total += len(truth)
        taken = set()
        for i in sorted(np.flatnonzero(image.labels == label), key=lambda i: -image.scores[i]):
            overlaps = iou(image.boxes[[i]], truth)[0].tolist()
            best = overlaps.index(max(overlaps)) if max(overlaps, default=0) >= 0.5 else None
            verdicts.append((image.scores[i], best is not None and best not in taken))
            taken.add(best)
    if not verdicts:
        return 0, np.zeros(1000), np.zeros(1000)
    verdicts.sort(key=lambda verdict: -verdict[0])
    hits = [sum(hit for _, hit in verdicts[: n + 1]) for n in range(len(verdicts))]
    precision = [found / (n + 1) for n, found in enumerate(hits)]
    recall = [found / total for found in hits]
    best_from = [1, *(max(precision[n:]) for n in range(len(hits))), 0]
    points = np.linspace(0, 1, 101)
    area = trapezoid(np.interp(points, [0, *recall, 1], best_from), points)
    thresholds, scores = -np.linspace(0, 1, 1000), [-score for score, _ in verdicts]
    return (
        area,
        np.interp(thresholds, scores, precision, 1),
        np.interp(thresholds, scores, recall, 0),
    )


@given(SEEDS)
def test_the_papers_figures_equal_plain_loops(seed):
    images = random_images(seed)
    labels = {label for image in images for label in image.true_labels}
    ap, p, r = map(np.array, zip(*(plain_class(images, label) for label in labels), strict=True))
    f1 = (2 * p * r / (p + r + 1e-30)).mean(axis=0)
    smooth = f1[(np.arange(1000)[:, None] + np.arange(-50, 51)).clip(0, 999)].mean(axis=1)

    result = summarize([match_image(image) for image in images])
    peak = round(result["confidence"] * 999)
    assert smooth[peak] == pytest.approx(smooth.max(), abs=1e-12)
    expected = 100 * np.array([p[:, peak].mean(), r[:, peak].mean(), ap.mean()])
    assert [result["P"], result["R"], result["mAP50"]] == pytest.approx(expected)


@given(SEEDS)
def test_cocos_figures_equal_pycocotools(seed):
    coco = pytest.importorskip("pycocotools.coco")
    cocoeval = pytest.importorskip("pycocotools.cocoeval")
    images = random_images(seed, ignored_share=0.2)
    annotations, results = [], []
    for index, image in enumerate(images):
        for i, box in enumerate(corners_to_sizes(image.true_boxes).tolist()):
            entry = dict(image_id=index, category_id=image.true_labels[i], bbox=box)
            area, crowd = areas(image.true_boxes)[i], int(image.ignored[i])
            annotations.append(dict(entry, id=len(annotations) + 1, area=area, iscrowd=crowd))
        for i, box in enumerate(corners_to_sizes(image.boxes).tolist()):
            entry = dict(image_id=index, category_id=image.labels[i], bbox=box)
            results.append(dict(entry, score=image.scores[i]))
    truth = coco.COCO()
    ids = [{"id": index} for index in range(4)]
    truth.dataset = dict(info={}, images=ids, categories=ids, annotations=annotations)
    truth.createIndex()
    reference = cocoeval.COCOeval(truth, truth.loadRes(results), "bbox")
    reference.evaluate()
    reference.accumulate()
    reference.summarize()

    expected = np.where(reference.stats < 0, np.nan, 100 * reference.stats)[[0, 1, 3, 4, 5]]
    figures = coco_figures(images)
    ours = [figures[name] for name in ("AP", "AP50", "AP-s", "APm", "APl")]
    assert ours == pytest.approx(expected, nan_ok=True)


@pytest.mark.parametrize("count", [250, 2000])
def test_a_crowd_is_scored_whole_and_quietly(count, capfd):
    figures = evaluate([one_class(grid(count), grid(count))]).figures
    assert [figures[name] for name in ("P", "R", "AP", "AP-s")] == pytest.approx([100] * 4)
    assert figures["mAP50"] == pytest.approx(99.5)  # the last trapezoid falls to precision 0
    assert capfd.readouterr().out == ""
    assert sys.modules.get("pycocotools") is not sys.modules["faster_coco_eval"]


def test_ignored_boxes_are_neither_found_nor_missed():
    truth = [[0, 0, 10, 10], [100, 0, 200, 100], [300, 0, 310, 10], [400, 0, 410, 10]]
    boxes = [[110, 0, 120, 10], [0, 0, 10, 10], [0, 0, 10, 11], [196, 0, 206, 10]]
    evaluation = evaluate([one_class(boxes, truth, ignored=[1, 2])])
    (matches,) = evaluation.matches
    assert matches.hit.tolist() == [False, True, False, False]
    assert matches.false.tolist() == [False, False, True, True]
    assert matches.missed.tolist() == [False, False, False, True]
    assert evaluation.figures["objects"] == 2


def test_finding_nothing_scores_zero():
    figures = evaluate([one_class([], grid(3))]).figures
    assert [figures[name] for name in ("R", "mAP50", "AP", "AP-s")] == [0] * 4
    assert math.isnan(figures["P"])


@pytest.mark.parametrize(
    "images", [[], [one_class(grid(2), [])], [one_class(grid(1), grid(1), ignored=[0])]]
)
def test_without_truth_nothing_is_defined(images):
    figures = evaluate(images).figures
    assert all(math.isnan(figures[name]) for name in ("P", "R", "mAP50", "AP", "AP-s"))


def test_the_area_under_the_curve_is_map50():
    evaluation = evaluate(random_images(1))
    area = trapezoid(evaluation.curve["precision"], evaluation.curve["recall"])
    assert 100 * area == pytest.approx(evaluation.figures["mAP50"])

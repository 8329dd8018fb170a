import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from mmir_plugin.metrics import detection, wider
from mmir_plugin.metrics.bootstrap import intervals
from mmir_plugin.metrics.boxes import ImageBoxes


def test_a_share_has_the_binomial_interval():
    found = np.arange(400) < 300
    interval = intervals(lambda copies: {"found": copies @ found}, 400)["found"]
    assert interval == pytest.approx(stats.binom.ppf([0.025, 0.975], 400, 0.75), abs=2)


def test_a_ratio_of_sums_has_scipys_interval_and_the_same_one_every_time():
    random = np.random.default_rng(1)
    union = random.integers(1, 200, 150)
    shared = random.binomial(union, random.uniform(0.2, 1, 150))

    def ours(copies):
        return {"IoU": copies @ shared / (copies @ union)}

    low, high = stats.bootstrap(
        (shared, union),
        lambda a, b, axis: a.sum(axis) / b.sum(axis),
        paired=True,
        method="percentile",
        random_state=random,
    ).confidence_interval
    assert intervals(ours, 150)["IoU"] == pytest.approx((low, high), abs=0.06 * (high - low))
    assert intervals(ours, 150) == intervals(ours, 150)


def test_undefined_draws_are_left_out_and_one_image_gives_no_interval():
    result = intervals(lambda copies: {"rare": 7 if copies[0] else math.nan, "no": math.nan}, 5)
    assert result["rare"] == (7, 7)
    assert np.isnan(result["no"]).all()
    assert np.isnan(intervals(lambda copies: {"one": 1.0}, 1)["one"]).all()


def jittered(random):
    """Boxes as x, y, w, h; detections of them, some too far off; and scores."""
    truth = np.column_stack([40.0 * np.arange(6), np.zeros(6), np.full((6, 2), 20)])
    return truth, truth + random.uniform(0, 7, truth.shape), np.r_[0, 1, random.random(4)]


COPIES = st.lists(st.integers(0, 3), min_size=1, max_size=5).filter(any).map(np.array)


@given(COPIES, st.integers(0, 99))
def test_copies_in_a_pool_score_as_repeated_images_do(copies, seed):
    random, matches = np.random.default_rng(seed), []
    for _ in copies:
        truth, found = (np.hstack([b[:, :2], b[:, :2] + b[:, 2:]]) for b in jittered(random)[:2])
        labels, ignored = random.integers(2, size=6), random.random(6) < 0.2
        image = ImageBoxes(found, random.random(6), labels, truth, labels, ignored)
        matches.append(detection.match_image(image))
    repeated = [match for match, count in zip(matches, copies, strict=True) for _ in range(count)]
    expected = detection.summarize(repeated)
    assert detection.Pool(matches).summarize(copies) == pytest.approx(expected, nan_ok=True)


@given(COPIES, st.integers(0, 99))
def test_copies_in_a_wider_pool_score_as_repeated_images_do(copies, seed):
    random, detections, truth = np.random.default_rng(seed), {}, {}
    for index in range(len(copies)):
        faces, found, scores = jittered(random)
        detections[index] = np.column_stack([found, scores])
        truth[index] = faces, random.random((6, 3)) < 0.7

    def repeated(images):
        return {(index, copy): images[index] for index in images for copy in range(copies[index])}

    expected = wider.summarize(repeated(detections), repeated(truth))
    assert wider.Pool(detections, truth).summarize(copies) == pytest.approx(
        {subset: expected[subset] for subset in wider.SUBSETS}, nan_ok=True
    )

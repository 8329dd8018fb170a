import json
import math
import pickle
import time

import numpy as np
import py_irstd_metrics as other
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage import measure

from mmir_plugin.errors import InputError
from mmir_plugin.metrics.irstd import encode_probability, roc, score_frame, summarize, verdicts

seeds = st.integers(0, 2**16)


def dots(*points):
    mask = np.zeros((20, 20), bool)
    for x, y in points:
        mask[y, x] = True
    return mask


def figures(pairs, protocol="native", threshold=0.5):
    frames = [score_frame(prediction, truth, threshold) for prediction, truth in pairs]
    return summarize(frames, protocol=protocol, threshold=threshold, input_size="native")


def crowded_pairs(seed):
    """Frames of several sizes, in which blobs compete for targets."""
    rng = np.random.default_rng(seed)
    pairs = []
    for shape in rng.integers(8, 24, (3, 2)):
        truth = rng.random(shape) < 0.05
        truth[4, 4] = True
        lit = rng.random(shape) < np.where(truth, 0.7, 0.2)
        pairs.append((rng.random(shape) * lit, truth))
    return pairs


def plain_counts(predicted, truth):
    blobs = measure.regionprops(measure.label(predicted, connectivity=2))
    taken = []
    for target in measure.regionprops(measure.label(truth, connectivity=2)):
        for index, blob in enumerate(blobs):
            if np.linalg.norm(np.subtract(blob.centroid, target.centroid)) < 3:
                taken.append(blobs.pop(index).area)
                break
    left = [blob.area for blob in blobs]
    return len(taken), sum(left), sum(area for area in left if area not in taken)


@given(seeds, st.sampled_from([0, 0.3, 0.5, 0.8]))
def test_both_protocols_agree_with_a_plain_loop(seed, threshold):
    pairs = crowded_pairs(seed)
    counts = [plain_counts(probability > threshold, truth) for probability, truth in pairs]
    native, paper = figures(pairs, "native", threshold), figures(pairs, "paper", threshold)
    ours = [native["detected"], native["false_pixels"], paper["false_pixels"]]
    assert ours == np.sum(counts, axis=0).tolist()


@given(seeds)
def test_agrees_with_pyirstdmetrics(seed):
    pixelwise = other.CMMetrics(
        metric_handlers={
            "IoU": other.IoUHandler(sample_based=False),
            "nIoU": other.IoUHandler(sample_based=True),
            "F1": other.FmeasureHandler(
                with_dynamic=False, with_binary=True, sample_based=False, beta=1
            ),
        }
    )
    targetwise = other.ProbabilityDetectionAndFalseAlarmRate()
    pairs = crowded_pairs(seed)
    for pair in pairs:
        pixelwise.update(*pair)
        targetwise.update(*pair)
    theirs = {name: 100 * result["binary"] for name, result in pixelwise.get().items()}
    theirs["Pd"] = 100 * targetwise.get()["probability_detection"].item()
    theirs["Fa"] = 1e6 * targetwise.get()["false_alarm"].item()

    ours = figures(pairs)
    assert {name: ours[name] for name in theirs} == pytest.approx(theirs)


def test_niou_skips_a_rightly_empty_frame_where_pyirstdmetrics_scores_it_zero():
    pairs = [(dots((5, 5), (6, 5)), dots((5, 5))), (dots(), dots())]
    theirs = other.CMMetrics(metric_handlers={"nIoU": other.IoUHandler(sample_based=True)})
    for predicted, truth in pairs:
        theirs.update(predicted.astype(float), truth)
    assert theirs.get()["nIoU"]["binary"] == 0.25
    assert figures(pairs)["nIoU"] == 50


@given(seeds)
def test_roc_is_thresholding_at_every_step(seed):
    # Two decimals put some pixels exactly on a threshold.
    pairs = [(probability.round(2), truth) for probability, truth in crowded_pairs(seed)]
    curve = roc([score_frame(*pair) for pair in pairs])
    for rate, wanted in (("tpr", True), ("fpr", False)):
        pixels = np.concatenate([probability[truth == wanted] for probability, truth in pairs])
        assert curve[rate] == [np.mean(pixels > step) for step in curve["threshold"]]


@pytest.mark.parametrize(("point", "detected"), [((7, 7), 1), ((8, 5), 0)])
def test_a_match_is_nearer_than_three_pixels(point, detected):
    assert figures([(dots(point), dots((5, 5)))])["detected"] == detected


def test_one_blob_finds_only_one_target():
    frame = score_frame(dots((6, 5)), dots((5, 5), (7, 5), (8, 5)))
    assert (frame.target_areas, frame.target_found) == ((1, 2), (True, False))


def test_the_paper_forgets_false_blobs_of_a_matched_area():
    pairs = [(dots((5, 5), (15, 5), (15, 15), (16, 15)), dots((5, 5)))]
    assert figures(pairs)["Fa"] == pytest.approx(1e6 * 3 / 400)
    assert figures(pairs, "paper")["Fa"] == pytest.approx(1e6 * 2 / 400)


@pytest.mark.parametrize(
    ("pairs", "expected"),
    [
        ([], [math.nan] * 5),
        ([(dots(), dots())], [math.nan, math.nan, math.nan, 0, math.nan]),
        ([(dots((1, 1)), dots())], [0, 0, math.nan, 2500, 0]),
        ([(dots(), dots((1, 1)))], [0, 0, 0, 0, 0]),
        ([(np.full((20, 20), 0.5), dots((1, 1)))], [0, 0, 0, 0, 0]),
        ([(~dots(), dots((1, 1)))], [0.25, 0.25, 0, 1e6, 200 / 401]),
    ],
    ids=["no frames", "nothing", "no targets", "no predictions", "on the threshold", "all lit"],
)
def test_degenerate_frames(pairs, expected):
    result = figures(pairs)
    ours = [result[name] for name in ("IoU", "nIoU", "Pd", "Fa", "F1")]
    assert ours == pytest.approx(expected, nan_ok=True)


def test_a_quarter_of_a_million_false_blobs_are_quick_and_leave_a_small_record():
    predicted, truth = np.zeros((2, 1000, 1000), bool)
    predicted[::2, ::2] = truth[500, 500] = True
    start = time.process_time()
    frame = score_frame(predicted, truth)
    assert time.process_time() - start < 2
    assert frame.false_pixels == 500 * 500 - 1
    assert len(pickle.dumps(frame)) < 5000


def test_results_are_plain_values_that_record_how_they_were_taken():
    result = figures([(dots((5, 5)), dots((5, 5), (15, 15)))], "paper", np.float32(0.25))
    recorded = {"protocol": "paper", "input_size": "native", "threshold": 0.25, "targets": 2}
    assert json.loads(json.dumps(result)).items() >= recorded.items()


def test_verdicts():
    boxes = verdicts(dots((6, 5), (2, 17)), dots((5, 5), (15, 9)))
    assert [box.tolist() for box in boxes] == [[[5, 5, 6, 6]], [[15, 9, 16, 10]], [[2, 17, 3, 18]]]
    assert [box.shape for box in verdicts(dots(), dots())] == [(0, 4)] * 3


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_encoding_keeps_the_mask_and_the_values(dtype):
    around_half = np.nextafter(dtype(0.5), np.array([0, 0.5, 1], dtype))
    probability = np.concatenate([around_half, np.linspace(0, 1, 1001, dtype=dtype)])
    saved = encode_probability(probability)
    assert saved.dtype == np.uint16
    assert np.array_equal(saved / np.float32(65535) > 0.5, probability > 0.5)
    assert np.abs(saved / 65535 - probability).max() < 0.51 / 65535


@pytest.mark.parametrize(
    ("prediction", "options", "message"),
    [
        (np.full((20, 20), np.nan), {}, "NaN"),
        (np.full((20, 20), -4.0), {}, "sigmoid"),
        (dots((1, 1)) * np.uint8(255), {}, "0 to 255"),
        (np.zeros((20, 1)), {}, "resize"),
        (dots(), {"threshold": 127}, "threshold is 127"),
        (dots(), {"protocol": "Paper"}, "native or paper"),
    ],
)
def test_mistakes_are_named(prediction, options, message):
    with pytest.raises(InputError, match=message):
        figures([(prediction, dots())], **options)


def test_a_field_of_targets_is_matched_without_comparing_every_pair(monkeypatch):
    truth = np.zeros((1024, 1024), bool)
    truth[::4, ::4] = True
    roots = []
    monkeypatch.setattr("math.sqrt", lambda x: roots.append(x) or x**0.5)
    frame = score_frame(np.roll(truth, 1, 1), truth)
    assert sum(frame.target_found) == 65_536 and len(roots) <= 2 * 65_536

"""Two detectors' figures on SCUT-HEAD, and their difference, each with a 95% interval.

    python benchmarks/compare_detectors.py OURS.jsonl THEIRS.jsonl --data-root data/SCUT-HEAD

The test is paired: both are scored on the same resampled images. p is twice the share of the
resamples in which the difference has the other sign. It says nothing of another training seed.
"""

import argparse

import numpy as np

from mmir_plugin.apis.score_boxes import paired_with_truth
from mmir_plugin.metrics.bootstrap import intervals
from mmir_plugin.metrics.boxes import ImageBoxes, areas, best_first, envelope, iou
from mmir_plugin.metrics.coco import coco_figures
from mmir_plugin.metrics.detection import RECALLS, Pool, match_image

FIGURES = ("P", "R", "mAP50", "AP-s")
OVERLAPS, SMALL = np.linspace(0.5, 0.95, 10), 32**2


def small_matches(image: ImageBoxes) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """By COCO's rules for one class: scores, and at each overlap, the hits and the false boxes."""
    order = best_first(image.scores)
    overlaps, small = iou(image.boxes[order], image.true_boxes), areas(image.true_boxes) <= SMALL
    hit, matched = np.zeros((2, len(OVERLAPS), len(order)), bool)
    free = np.ones((len(OVERLAPS), len(small)), bool)
    for index in np.flatnonzero((overlaps >= OVERLAPS[0]).any(1)):
        worth = (overlaps[index] + small) * (free & (overlaps[index] >= OVERLAPS[:, None]))
        taken, matched[:, index] = worth.argmax(1), worth.any(1)
        free[matched[:, index], taken[matched[:, index]]] = False
        hit[:, index] = matched[:, index] & small[taken]
    return image.scores[order], hit, ~matched & (areas(image.boxes[order]) <= SMALL)


class Detector:
    """Matched once, since COCO's evaluator would take seconds for each resample."""

    def __init__(self, images: list[ImageBoxes]) -> None:
        self.pool = Pool([match_image(image) for image in images])
        scores, hit, false = zip(*map(small_matches, images), strict=True)
        order = best_first(np.concatenate(scores))
        owners = np.repeat(np.arange(len(images)), list(map(len, scores)))[order]
        hit, false = np.hstack(hit)[:, order], np.hstack(false)[:, order]
        self.ranked = [(owners[h | f], h[h | f]) for h, f in zip(hit, false, strict=True)]
        self.small = np.array([(areas(image.true_boxes) <= SMALL).sum() for image in images])
        gap = self.figures(np.ones(len(images), int))["AP-s"] - coco_figures(images)["AP-s"]
        assert abs(gap) < 0.01, f"AP-s is {gap} from COCO's evaluator's"

    def figures(self, copies: np.ndarray) -> dict[str, float]:
        curves = []
        for owners, hit in self.ranked:
            drawn = copies[owners]
            hits = (drawn * hit).cumsum()
            precision = np.r_[envelope(hits / np.maximum(drawn.cumsum(), 1)), 0]
            curves.append(precision[np.searchsorted(hits / (copies @ self.small), RECALLS)])
        return self.pool.summarize(copies) | {"AP-s": 100 * float(np.mean(curves))}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("results", nargs=2, help="each a results.jsonl, or COCO results")
    parser.add_argument("--data-root", required=True)
    parser.add_argument("--split", default="test")
    parser.add_argument("--partition", default="paper")
    options = parser.parse_args()

    truth = options.data_root, options.split, options.partition, True
    first, second = (Detector(paired_with_truth(path, *truth)[1]) for path in options.results)
    draws = []

    def statistic(copies: np.ndarray) -> dict[str, float]:
        ours, theirs = first.figures(copies), second.figures(copies)
        rows = ours, theirs, {name: ours[name] - theirs[name] for name in FIGURES}
        draws.append([rows[2][name] for name in FIGURES])
        return {f"{n} {name}": row[name] for n, row in enumerate(rows) for name in FIGURES}

    ranges = intervals(statistic, len(first.small))
    signs = np.sign(draws)
    values = statistic(np.ones(len(first.small), int))
    print("| |", " | ".join(FIGURES), "|\n" + "|---" * 5 + "|")
    for n, title in enumerate([*options.results, "difference"]):
        keys = [f"{n} {name}" for name in FIGURES]
        cells = ["{:.2f} ({:.2f}, {:.2f})".format(values[key], *ranges[key]) for key in keys]
        print(f"| {title} |", " | ".join(cells), "|")
    others = np.minimum((signs <= 0).sum(0), (signs >= 0).sum(0))
    p_values = np.minimum(2 * (others + 1) / (len(signs) + 1), 1)
    print("| p |", " | ".join(f"{p:.3f}" for p in p_values), "|")


if __name__ == "__main__":
    main()

"""The SFE-DETR paper's P, R and mAP50, which follow the conventions of Ultralytics 8.0.

`evaluate` gives everything. To resample, `match_image` once and put the matches in a `Pool`.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from mmir_plugin.metrics.boxes import ImageBoxes, best_first, claims, envelope, iou, share_inside
from mmir_plugin.metrics.coco import coco_figures

MATCH_IOU = 0.5
RECALLS = np.linspace(0, 1, 101)
CONFIDENCES = np.linspace(0, 1, 1000)
F1_WINDOW = 101  # confidences over which F1 is smoothed


@dataclass(frozen=True, eq=False)
class ImageMatches:
    """The verdicts on one image, in the order of its boxes."""

    image: ImageBoxes
    hit: np.ndarray  # per detection
    false: np.ndarray  # per detection; one on an ignored box is neither
    missed: np.ndarray  # per true box
    found_at: np.ndarray  # per true box: the score of its hit, or -inf


@dataclass(frozen=True, eq=False)
class Evaluation:
    figures: dict[str, Any]
    curve: dict[str, list[float]]
    matches: list[ImageMatches]


class _ClassCurves(NamedTuple):
    envelope: np.ndarray  # at RECALLS
    precision: np.ndarray  # at CONFIDENCES
    recall: np.ndarray  # at CONFIDENCES


class _Ranked(NamedTuple):
    """One class's detections, best first, and the images that they and its true boxes are in."""

    scores: np.ndarray
    hit: np.ndarray
    owners: np.ndarray
    true_owners: np.ndarray


def evaluate(images: Sequence[ImageBoxes]) -> Evaluation:
    """The paper's figures and COCO's in percent, with the PR curve and each image's matches."""
    matches = [match_image(image) for image in images]
    paper = summarize(matches)
    confidence = paper.pop("confidence")
    figures = {
        **paper,
        **coco_figures(images),
        "confidence": confidence,
        "images": len(images),
        "objects": sum(int((~image.ignored).sum()) for image in images),
    }
    return Evaluation(figures, pr_curve(matches), matches)


def match_image(image: ImageBoxes) -> ImageMatches:
    """Each detection claims the true box of its class that it overlaps most; the best one keeps it.

    Any other detection is false, unless half of it lies in an ignored box of its class.
    """
    order = best_first(image.scores)
    same_class = image.labels[:, None] == image.true_labels
    overlaps = iou(image.boxes, image.true_boxes) * (same_class & ~image.ignored)
    claimed, is_first = claims(overlaps[order], MATCH_IOU)

    hit, missed = np.zeros(len(order), dtype=bool), ~image.ignored
    hit[order[is_first]], missed[claimed[is_first]] = True, False
    inside = share_inside(image.boxes, image.true_boxes[image.ignored]) >= MATCH_IOU
    excused = (inside & same_class[:, image.ignored]).any(axis=1)
    found_at = np.full(len(missed), -np.inf)
    found_at[claimed[is_first]] = image.scores[order[is_first]]
    return ImageMatches(image, hit, ~hit & ~excused, missed, found_at)


def summarize(matches: Sequence[ImageMatches]) -> dict[str, float]:
    """P, R and mAP50 in percent, as means over the classes that have a true box.

    P and R are read at `confidence`, where smoothed F1 peaks. With no true box all are NaN, and
    with no detection P and `confidence` are.
    """
    return Pool(matches).summarize(np.ones(len(matches), dtype=int))


def pr_curve(matches: Sequence[ImageMatches]) -> dict[str, list[float]]:
    """The curve whose area is mAP50, in shares of 1; NaN if there is no true box."""
    curves = Pool(matches).curves(np.ones(len(matches), dtype=int))
    envelopes = [one.envelope for one in curves] or [RECALLS * math.nan]
    return {"recall": RECALLS.tolist(), "precision": np.mean(envelopes, axis=0).tolist()}


class Pool:
    """All detections, ranked once, to be scored on any number of `copies` of each image."""

    def __init__(self, matches: Sequence[ImageMatches]) -> None:
        self.classes: list[_Ranked] = []
        self.detections = np.array([(m.hit | m.false).sum() for m in matches], dtype=int)
        if not matches:
            return
        columns = [(m.image.scores, m.image.labels, m.hit, m.false) for m in matches]
        scores, labels, hit, false = (np.concatenate(part) for part in zip(*columns, strict=True))
        owners = np.repeat(np.arange(len(matches)), [len(m.hit) for m in matches])
        wanted = [m.image.true_labels[~m.image.ignored] for m in matches]
        true_owners = np.repeat(np.arange(len(matches)), [len(part) for part in wanted])
        true_labels = np.concatenate(wanted)
        for label in np.unique(true_labels):
            counted = np.flatnonzero((labels == label) & (hit | false))
            order = counted[best_first(scores[counted])]
            self.classes.append(
                _Ranked(scores[order], hit[order], owners[order], true_owners[true_labels == label])
            )

    def summarize(self, copies: np.ndarray) -> dict[str, float]:
        curves = self.curves(copies)
        if not curves:
            return dict.fromkeys(("P", "R", "mAP50", "confidence"), math.nan)
        if not copies @ self.detections:
            return {"P": math.nan, "R": 0.0, "mAP50": 0.0, "confidence": math.nan}
        return _figures(curves)

    def curves(self, copies: np.ndarray) -> list[_ClassCurves]:
        """One entry for each class that has a true box."""
        curves = []
        for scores, hit, owners, true_owners in self.classes:
            if objects := copies[true_owners].sum():
                drawn = np.repeat(np.arange(len(owners)), copies[owners])
                curves.append(_class_curves(scores[drawn], hit[drawn], objects))
        return curves


def _figures(curves: Sequence[_ClassCurves]) -> dict[str, float]:
    envelopes, precision, recall = (np.stack(part) for part in zip(*curves, strict=True))
    f1 = 2 * precision * recall / np.maximum(precision + recall, np.finfo(float).tiny)
    padded = np.pad(f1.mean(axis=0), F1_WINDOW // 2, mode="edge")
    peak = np.convolve(padded, np.full(F1_WINDOW, 1 / F1_WINDOW), mode="valid").argmax()
    trapezoids = (envelopes[:, :-1] + envelopes[:, 1:]) / 2
    return {
        "P": 100 * float(precision[:, peak].mean()),
        "R": 100 * float(recall[:, peak].mean()),
        "mAP50": 100 * float(trapezoids.mean()),
        "confidence": float(CONFIDENCES[peak]),
    }


def _class_curves(scores: np.ndarray, hit: np.ndarray, objects: int) -> _ClassCurves:
    if not len(scores):
        return _ClassCurves(0 * RECALLS, 0 * CONFIDENCES, 0 * CONFIDENCES)
    hits = hit.cumsum()
    precision, recall = hits / np.arange(1, len(hits) + 1), hits / objects
    return _ClassCurves(
        np.interp(RECALLS, np.r_[0, recall, 1], envelope(np.r_[1, precision, 0])),
        np.interp(-CONFIDENCES, -scores, precision, left=1),
        np.interp(-CONFIDENCES, -scores, recall, left=0),
    )

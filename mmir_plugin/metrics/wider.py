"""WIDER FACE's Easy, Medium and Hard AP by the official protocol."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mmir_plugin.metrics.boxes import best_first, claims, envelope, iou

SUBSETS = ("easy", "medium", "hard")
MATCH_IOU = 0.5
THRESHOLDS = 1 - np.arange(1, 1001) / 1000

# An image's faces as M rows of x, y, w, h, and M x 3 flags: which of `SUBSETS` keep each face.
Truth = tuple[np.ndarray, np.ndarray]


def summarize(detections: Mapping[str, np.ndarray], truth: Mapping[str, Truth]) -> dict[str, Any]:
    """Each subset's AP in percent, over those of the truth's images that `detections` names.

    There must be at least one. Detections are N rows of x, y, w, h, score. A subset with no face
    in these images is NaN.
    """
    names = [name for name in truth if name in detections]
    matches = [_match(detections[name], *truth[name]) for name in names]
    scores, hits, dropped = (np.concatenate(part) for part in zip(*matches, strict=True))
    faces = np.vstack([truth[name][1] for name in names]).sum(axis=0)
    scores = _rescaled(scores)
    return {
        **{
            subset: 100 * _average_precision(scores[hits[:, i]], scores[~dropped[:, i]], faces[i])
            for i, subset in enumerate(SUBSETS)
        },
        "coverage": "complete" if len(names) == len(truth) else "partial",
        "images_scored": len(names),
        "images_total": len(truth),
    }


def _match(detections: np.ndarray, faces: np.ndarray, kept: np.ndarray) -> Sequence[np.ndarray]:
    """The detections' scores, and per subset which are hits and which are dropped."""
    detections = detections[best_first(detections[:, 4])]
    face, is_first = claims(iou(_inclusive(detections), _inclusive(faces)), MATCH_IOU)
    on_kept = np.vstack([kept, np.ones(len(SUBSETS), dtype=bool)])[face]  # -1: false, not dropped
    return detections[:, 4], on_kept & is_first[:, None], ~on_kept


def _inclusive(rows: np.ndarray) -> np.ndarray:
    """Corners, for a protocol in which a box of width w covers w + 1 pixels."""
    return np.hstack([rows[:, :2], rows[:, :2] + rows[:, 2:4] + 1])


def _rescaled(scores: np.ndarray) -> np.ndarray:
    spread = np.ptp(scores) if len(scores) else 0
    return (scores - scores.min()) / spread if spread else np.ones_like(scores)


def _average_precision(hit_scores: np.ndarray, counted_scores: np.ndarray, faces: int) -> float:
    if not faces:
        return math.nan
    hits, counted = (
        len(scores) - np.searchsorted(np.sort(scores), THRESHOLDS)
        for scores in (hit_scores, counted_scores)
    )
    precision = hits / np.maximum(counted, 1)
    return float(np.diff(hits, prepend=0) @ envelope(precision) / faces)

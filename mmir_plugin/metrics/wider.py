"""WIDER FACE's Easy, Medium and Hard AP by the official protocol."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.sparse import csr_array

from mmir_plugin.metrics.boxes import best_first, claims, envelope, iou

SUBSETS = ("easy", "medium", "hard")
MATCH_IOU = 0.5
THRESHOLDS = 1 - np.arange(1, 1001) / 1000

# An image's faces as M rows of x, y, w, h, and M x 3 flags: which of `SUBSETS` keep each face.
Truth = tuple[np.ndarray, np.ndarray]


class Matches(NamedTuple):
    """The verdicts on one image's detections, best first."""

    detections: np.ndarray
    face: np.ndarray  # the one that each claims, or -1
    hits: np.ndarray  # N x 3, by subset
    counted: np.ndarray  # N x 3: all but those on a face that the subset leaves out


def summarize(detections: Mapping[str, np.ndarray], truth: Mapping[str, Truth]) -> dict[str, Any]:
    """Each subset's AP in percent, over those of the truth's images that `detections` names.

    There must be at least one. Detections are N rows of x, y, w, h, score. A subset with no face
    in these images is NaN.
    """
    pool = Pool(detections, truth)
    names = pool.names
    return {
        **pool.summarize(np.ones(len(names), dtype=int)),
        "coverage": "complete" if len(names) == len(truth) else "partial",
        "images_scored": len(names),
        "images_total": len(truth),
    }


class Pool:
    """Each image's counts at each threshold, to be scored on any number of `copies` of it."""

    def __init__(self, detections: Mapping[str, np.ndarray], truth: Mapping[str, Truth]) -> None:
        self.names = [name for name in truth if name in detections]
        self.matches = [_match(detections[name], *truth[name]) for name in self.names]
        self.faces = np.array([truth[name][1].sum(axis=0) for name in self.names])
        rows, _, hits, counted = (np.concatenate(part) for part in zip(*self.matches, strict=True))
        self.scores = rows[:, 4]
        self.steps = np.searchsorted(-THRESHOLDS, -_rescaled(self.scores))  # the first one passed
        owners = np.repeat(np.arange(len(self.names)), [len(one.face) for one in self.matches])

        def tally(chosen: np.ndarray) -> csr_array:
            cells = self.steps[chosen], owners[chosen]
            return csr_array((np.ones(chosen.sum()), cells), (len(THRESHOLDS), len(self.names)))

        self._tallies = [(tally(hits[:, i]), tally(counted[:, i])) for i in range(len(SUBSETS))]

    def curves(self, copies: np.ndarray) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """Each subset's recall and precision at `THRESHOLDS`."""
        curves = {}
        for subset, tallies, faces in zip(SUBSETS, self._tallies, copies @ self.faces, strict=True):
            hits, counted = ((tally @ copies).cumsum() for tally in tallies)
            curves[subset] = hits / (faces or math.nan), hits / np.maximum(counted, 1)
        return curves

    def summarize(self, copies: np.ndarray) -> dict[str, float]:
        return {
            subset: 100 * float(np.diff(recall, prepend=0) @ envelope(precision))
            for subset, (recall, precision) in self.curves(copies).items()
        }


def _match(detections: np.ndarray, faces: np.ndarray, kept: np.ndarray) -> Matches:
    detections = detections[best_first(detections[:, 4])]
    face, is_first = claims(iou(_inclusive(detections), _inclusive(faces)), MATCH_IOU)
    on_kept = np.vstack([kept, np.ones(len(SUBSETS), dtype=bool)])[face]  # -1: false, not dropped
    return Matches(detections, face, on_kept & is_first[:, None], on_kept)


def _inclusive(rows: np.ndarray) -> np.ndarray:
    """Corners, for a protocol in which a box of width w covers w + 1 pixels."""
    return np.hstack([rows[:, :2], rows[:, :2] + rows[:, 2:4] + 1])


def _rescaled(scores: np.ndarray) -> np.ndarray:
    spread = np.ptp(scores) if len(scores) else 0
    return (scores - scores.min()) / spread if spread else np.ones_like(scores)

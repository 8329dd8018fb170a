"""Scores any method's saved infrared masks or probability maps."""

import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from mmir_plugin.data.images import image_size
from mmir_plugin.data.irstd import Sample, find_samples, index_images
from mmir_plugin.data.masks import read_mask, read_probability
from mmir_plugin.data.resize import resize_image, resize_mask
from mmir_plugin.errors import InputError, listing
from mmir_plugin.metrics.irstd import (
    PAPER_SIZE,
    FrameScore,
    check_protocol,
    check_threshold,
    roc,
    score_frame,
    summarize,
)

logger = logging.getLogger(__name__)

_THREADS = 4  # each holds one frame's arrays, so this also bounds the memory


@dataclass(frozen=True)
class _ScoredFile:
    path: Path
    score: FrameScore
    is_mask: bool
    size: tuple[int, ...]
    at_image_size: bool


def score_irstd(
    pred_dir: str | Path,
    data_root: str | Path,
    split: str = "test",
    *,
    lists: str | None = None,
    protocol: str = "native",
    threshold: float = 0.5,
    missing_masks: str = "error",
) -> dict[str, Any]:
    """Scores the files in `pred_dir`, named after the split's images, against the true masks.

    Returns the figures of `metrics.irstd.summarize`, and under 'roc' the curve, or None when every
    prediction is a two-level mask.
    """
    check_protocol(protocol)
    check_threshold(threshold)
    if not Path(pred_dir).is_dir():
        raise InputError(f"{pred_dir} is not a folder: give the one that holds the predictions")
    samples = find_samples(data_root, split, lists=lists, missing_masks=missing_masks)
    predictions = index_images(Path(pred_dir))

    def attempt(sample: Sample) -> _ScoredFile | str:
        if sample.id not in predictions:
            return f"{sample.id}: no prediction"
        try:
            return _score_file(predictions[sample.id], sample, protocol, threshold)
        except InputError as error:
            return f"{sample.id}: {error}"

    with ThreadPoolExecutor(_THREADS) as pool:
        outcomes = list(tqdm(pool.map(attempt, samples), "Scoring", len(samples), disable=None))
    files = [outcome for outcome in outcomes if isinstance(outcome, _ScoredFile)]
    if problems := [outcome for outcome in outcomes if isinstance(outcome, str)]:
        # With no prediction at all the folder is wrong, and a few names show that well enough.
        named = listing(problems, len(problems)) if files else listing(problems)
        raise InputError(
            f"{len(problems)} of {len(samples)} images cannot be scored. {pred_dir} must hold a "
            f"readable file named after each image, all black where nothing was found:{named}"
        )

    resized = [file.path.name for file in files if not file.at_image_size]
    if resized and protocol == "native":
        logger.warning(
            "%d predictions are not of their image's size, and were resized to it:%s",
            len(resized),
            listing(resized, 5),
        )
    frames = [file.score for file in files]
    figures = summarize(
        frames, protocol=protocol, threshold=threshold, input_size=_input_size(files)
    )
    return {**figures, "roc": None if all(file.is_mask for file in files) else roc(frames)}


def _score_file(path: Path, sample: Sample, protocol: str, threshold: float) -> _ScoredFile:
    native_size = image_size(sample.image)
    size = PAPER_SIZE if protocol == "paper" else native_size
    if sample.mask is None:
        truth = np.zeros(size, dtype=bool)
    else:
        truth = resize_mask(read_mask(sample.mask, native_size), size)

    saved = read_probability(path)
    is_mask = bool(((saved == 0) | (saved == 1)).all())
    prediction = resize_mask(saved == 1, size) if is_mask else resize_image(saved, size)
    score = score_frame(prediction, truth, threshold)
    return _ScoredFile(path, score, is_mask, saved.shape, saved.shape == native_size)


def _input_size(files: Sequence[_ScoredFile]) -> str:
    """'native', else the predictions' common width x height, else 'mixed'."""
    if all(file.at_image_size for file in files):
        return "native"
    sizes = {f"{width}x{height}" for height, width in (file.size for file in files)}
    return sizes.pop() if len(sizes) == 1 else "mixed"

"""Scores any method's saved infrared masks or probability maps."""

import logging
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from mmir_plugin.data.folders import index_images
from mmir_plugin.data.irstd import Sample, find_samples
from mmir_plugin.data.irstd.checks import check_faint, check_marks
from mmir_plugin.data.irstd.masks import FEW_LEVELS, read_label, read_marks, read_probability
from mmir_plugin.data.irstd.outlines import TARGET, derive_labels
from mmir_plugin.data.media.images import image_size
from mmir_plugin.data.media.resize import resize_image, resize_mask
from mmir_plugin.errors import InputError, listing
from mmir_plugin.metrics.irstd import (
    PAPER_SIZE,
    FrameScore,
    check_protocol,
    check_threshold,
    require_outlines,
    roc,
    score_frame,
    score_marks,
    summarize,
)

logger = logging.getLogger(__name__)

_THREADS = 4  # each holds one frame's arrays, so this also bounds the memory


@dataclass(frozen=True)
class _Scored:
    sample: Sample
    score: FrameScore
    is_mask: bool
    prediction_size: tuple[int, ...]
    image_size: tuple[int, ...]
    truth_size: tuple[int, ...]
    faint_truth: bool


def score_irstd(
    pred_dir: str | Path,
    data_root: str | Path,
    split: str = "test",
    *,
    lists: str | None = None,
    protocol: str = "native",
    threshold: float = 0.5,
    missing_masks: str = "error",
    report: str | Path | None = None,
    overwrite: bool = False,
) -> dict[str, Any]:
    """Scores the files in `pred_dir`, named after the split's images, against the true masks.

    Returns the figures of `metrics.irstd.summarize`, and under 'roc' the curve, or None when every
    prediction is a two-level mask. With `report`, also writes a report in that folder.
    """
    check_protocol(protocol)
    check_threshold(threshold)
    if not Path(pred_dir).is_dir():
        raise InputError(f"{pred_dir} is not a folder: give the one that holds the predictions")
    samples = find_samples(
        data_root, split, lists=lists, missing_masks=missing_masks, may_split=False
    )
    if not all(sample.is_outlined for sample in samples):
        require_outlines(protocol)
    paths = index_images(Path(pred_dir))

    def attempt(sample: Sample) -> _Scored | str:
        if sample.id not in paths:
            return f"{sample.id}: no prediction"
        try:
            return _score(sample, read_probability(paths[sample.id]), protocol, threshold)
        except InputError as error:
            return f"{sample.id}: {error}"

    def reconsider(item: _Scored) -> _Scored:
        faint = _read_as_faint_map(paths[item.sample.id]) if item.is_mask else None
        return item if faint is None else _score(item.sample, faint, protocol, threshold)

    with ThreadPoolExecutor(_THREADS) as pool:
        outcomes = list(tqdm(pool.map(attempt, samples), "Scoring", len(samples), disable=None))
        scored = _all_scored(outcomes, pred_dir)
        has_maps = not all(item.is_mask for item in scored)
        if has_maps:
            scored = list(pool.map(reconsider, scored))

    with_targets = sum(bool(item.score.target_found and item.sample.mask) for item in scored)
    check_faint([item.sample.mask for item in scored if item.faint_truth], with_targets)
    _warn_of_resizing(scored, protocol)
    frames = [item.score for item in scored]
    figures = summarize(
        frames, protocol=protocol, threshold=threshold, input_size=_input_size(scored)
    )
    if has_maps and not figures["detected"] + figures["false_pixels"]:
        _refuse_dark_masks([paths[sample.id] for sample in samples], threshold)
    if report:
        from mmir_plugin.report.assess import assess_irstd
        from mmir_plugin.report.write import write_report

        names, images = [sample.id for sample in samples], [sample.image for sample in samples]
        run = assess_irstd(frames, names, images, figures, has_maps=has_maps)
        figures["report"] = str(
            write_report(str(pred_dir), run, report, [pred_dir, data_root], overwrite=overwrite)
        )
    return {**figures, "roc": roc(frames) if has_maps else None}


def _score(sample: Sample, saved: np.ndarray, protocol: str, threshold: float) -> _Scored:
    own_size = image_size(sample.image)
    size = PAPER_SIZE if protocol == "paper" else own_size
    truth, faint = read_label(sample.mask) if sample.mask else (np.zeros(own_size, bool), False)
    marked = saved == 1
    is_mask = bool(np.array_equal(marked, saved != 0))
    prediction = _at_size(marked, size) if is_mask else resize_image(saved, size)
    check_marks(sample, own_size)
    if sample.marks and sample.is_outlined:
        truth = derive_labels(truth, sample.marks) == TARGET
    if sample.is_outlined:
        score = score_frame(prediction, _at_size(_at_size(truth, own_size), size), threshold)
    else:
        score = score_marks(prediction, sample.marks or (), threshold)
    return _Scored(sample, score, is_mask, saved.shape, own_size, truth.shape, faint)


def _at_size(mask: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    return mask if mask.shape == size else resize_mask(mask, size)


def _read_as_faint_map(path: Path) -> np.ndarray | None:
    """A two-level file on its bit depth's whole scale, or None where that changes nothing.

    On its own, a file of grey levels 0 and 1 is a mask. Among probability maps it is the map of a
    frame in which next to nothing was seen.
    """
    marks = read_marks(path)
    if marks.dtype not in (np.uint8, np.uint16):
        return None
    full_scale = np.iinfo(marks.dtype).max
    if marks.max() in (0, full_scale):
        return None
    logger.warning(
        "%s holds only 0 and %d: among probability maps it counts as a faint map, not as a mask",
        path.name,
        marks.max(),
    )
    return marks.astype(np.float32) / full_scale


def _refuse_dark_masks(paths: Sequence[Path], threshold: float) -> None:
    """Where nothing was found, files of a few flat levels may be class numbers, not faint maps."""
    levels: set[float] = set()
    for path in paths:
        marks = read_marks(path)
        levels |= set(np.unique(marks[marks > 0]).tolist())
        if marks.dtype != np.uint8 or len(levels) > FEW_LEVELS:
            return
    if levels and threshold:
        raise InputError(
            f"The predictions hold only 0 and {sorted(levels)} of 255, so nothing passes the "
            "threshold. If they are masks, add --threshold 0. Save faint maps in 16 bits."
        )


def _all_scored(outcomes: Sequence[_Scored | str], pred_dir: str | Path) -> list[_Scored]:
    """Refuses to score part of a split, since that would pass for a score on all of it."""
    scored = [outcome for outcome in outcomes if isinstance(outcome, _Scored)]
    if problems := [outcome for outcome in outcomes if isinstance(outcome, str)]:
        # When nothing could be scored the folder is wrong, and a few names show that well enough.
        named = listing(problems, len(problems)) if scored else listing(problems)
        raise InputError(
            f"{len(problems)} of {len(outcomes)} images cannot be scored. Each needs a sound mask, "
            f"and a file of its name in {pred_dir}, all black where nothing was found:{named}"
        )
    return scored


def _warn_of_resizing(scored: Sequence[_Scored], protocol: str) -> None:
    masks = [item.sample.mask for item in scored if item.truth_size != item.image_size]
    predictions = [item.sample.id for item in scored if item.prediction_size != item.image_size]
    message = "%s of another size than their image, which were resized (%d):%s"
    if masks:
        logger.warning(message, "True masks", len(masks), listing(masks))
    if predictions and protocol == "native":
        logger.warning(message, "Predictions", len(predictions), listing(predictions, 5))


def _input_size(scored: Sequence[_Scored]) -> str:
    """'native', else the predictions' common width x height, else 'mixed'."""
    if all(item.prediction_size == item.image_size for item in scored):
        return "native"
    (height, width), *others = {item.prediction_size for item in scored}
    return "mixed" if others else f"{width}x{height}"

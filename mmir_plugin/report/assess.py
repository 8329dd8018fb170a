"""Turns each benchmark's matches into a `Run`."""

import hashlib
import math
import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

import numpy as np

from mmir_plugin.metrics import detection, irstd, nearness, video, wider
from mmir_plugin.metrics.bootstrap import Statistic, intervals
from mmir_plugin.metrics.boxes import areas
from mmir_plugin.report.run import Estimate, Run, Scene

# Ranges of size, by the area at which each starts.
TARGET_SIZES = {"1-9 px": 0, "10-25 px": 10, "26-81 px": 26, "over 81 px": 82}
BOX_SIZES = {"under 16²": 0, "16² to 32²": 16**2, "32² to 96²": 32**2, "96² and over": 96**2}

_NOT_RECORDED = "not recorded"
_VIDEO_FIGURES = {
    "Pd": "Pd",
    "false_alarms_per_frame": "False alarms a frame",
    "false_tracks_per_minute": "False tracks a minute",
    "frames_to_first_alarm": "Frames to first alarm",
    "track_breaks": "Track breaks",
}


def assess_irstd(
    frames: Sequence[irstd.FrameScore],
    names: Sequence[str],
    images: Sequence[Path],
    scores: Mapping,
    *,
    has_maps: bool = True,
) -> Run:
    """`scores` is what `irstd.summarize` gave. Without maps, the ROC curve is one point."""
    settings = {name: scores[name] for name in ("protocol", "input_size", "threshold")}

    def statistic(copies: np.ndarray) -> dict[str, float]:
        drawn = [frames[index] for index in np.repeat(np.arange(len(frames)), copies).tolist()]
        figures = irstd.summarize(drawn, **settings)
        return {name: figures[name] for name in ("IoU", "nIoU", "Pd", "Fa", "F1")}

    scenes = [
        _scene(
            name,
            image,
            np.column_stack([frame.target_boxes, frame.target_areas]),
            np.array(frame.target_found, dtype=bool),
            frame.worst_false,
            frame.false_blobs,
            frame.shape,
        )
        for frame, name, image in zip(frames, names, images, strict=True)
    ]
    roc = irstd.roc(frames)
    points = np.array([roc["fpr"], roc["tpr"]]) * [[1e6], [1]]
    curves = {"ROC": points[:, :-1] if has_maps else points[:, :1]}
    conditions = {name.replace("_", " "): str(value) for name, value in settings.items()}
    return _run("irstd", conditions, statistic, scenes, TARGET_SIZES, curves)


def assess_boxes(
    evaluation: detection.Evaluation, images: Sequence[Path], *, on_disk: bool = True
) -> Run:
    """`images` name the scenes, and are also drawn if they are `on_disk`."""
    confidence = evaluation.figures["confidence"]
    least = 0.0 if math.isnan(confidence) else confidence
    scenes = []
    for match, name, path in zip(evaluation.matches, scene_names(images), images, strict=True):
        image, wanted = match.image, ~match.image.ignored
        targets = np.column_stack([image.true_boxes, areas(image.true_boxes)])[wanted]
        false = np.column_stack([image.boxes, image.scores])[match.false & (image.scores >= least)]
        found = match.found_at[wanted] >= least
        scenes.append(_scene(name, path if on_disk else None, targets, found, false, len(false)))

    conditions = {"protocol": "Ultralytics 8.0 and COCO", "input size": _NOT_RECORDED}
    points = np.array([evaluation.curve["recall"], evaluation.curve["precision"]])
    statistic = detection.Pool(evaluation.matches).summarize
    run = _run("boxes", conditions, statistic, scenes, BOX_SIZES, {"IoU 0.5": points})
    run.confidence = run.figures.pop("confidence").value
    for name in ("AP-s", "AP", "AP50", "APm", "APl"):
        run.figures[name] = Estimate(evaluation.figures[name])
    return run


def assess_wider(
    detections: Mapping[str, np.ndarray],
    truth: Mapping[str, wider.Truth],
    images: Mapping[str, Path],
) -> Run:
    """Scenes and sizes are those of the Hard subset, at the score that gives it the best F1."""
    pool = wider.Pool(detections, truth)
    curves = pool.curves(np.ones(len(pool.names), dtype=int))
    recall, precision = curves["hard"]
    f1 = recall * precision / np.maximum(recall + precision, np.finfo(float).tiny)
    passed = pool.scores[pool.steps <= np.nan_to_num(f1).argmax()]
    confidence = float(passed.min()) if len(passed) else math.nan

    scenes, hard = [], wider.SUBSETS.index("hard")
    for name, match in zip(pool.names, pool.matches, strict=True):
        faces, kept = truth[name][0], truth[name][1][:, hard]
        counted = match.counted[:, hard] & (match.detections[:, 4] >= confidence)
        found = np.isin(np.arange(len(faces)), match.face[counted & match.hits[:, hard]])
        targets = _corners(np.column_stack([faces, faces[:, 2] * faces[:, 3]]))
        false = _corners(match.detections[counted & ~match.hits[:, hard]])
        scenes.append(_scene(name, images.get(name), targets[kept], found[kept], false, len(false)))

    conditions = {"protocol": "WIDER FACE", "input size": _NOT_RECORDED}
    points = {subset: np.array(curve)[:, curve[1] > 0] for subset, curve in curves.items()}
    run = _run("wider", conditions, pool.summarize, scenes, BOX_SIZES, points)
    run.confidence = confidence
    return run


def assess_video(clips: Mapping[str, video.ClipScore]) -> Run:
    """The intervals are over clips, since the frames of one are much alike."""
    scores = list(clips.values())

    def figures(of: Sequence[video.ClipScore]) -> dict[str, float]:
        summary = video.summarize(of)
        return {heading: summary[name] for name, heading in _VIDEO_FIGURES.items()}

    def statistic(copies: np.ndarray) -> dict[str, float]:
        return figures([scores[index] for index in np.repeat(np.arange(len(scores)), copies)])

    conditions = {
        "protocol": f"within {nearness.HIT} pixels of a label",
        "test set": _fingerprint(clips, "clips"),
        "labels": f"{sum(score.targets for score in scores):,}",
    }
    return Run(
        "video",
        conditions,
        figures=_estimates(statistic, len(scores)),
        sizes={},
        targets_by_size={},
        curves={"By score": video.curve(scores)},
        scenes=[],
        clips={name: figures([score]) for name, score in clips.items()},
    )


def scene_names(images: Sequence[Path]) -> list[str]:
    """Paths from the images' common folder, which stay the same wherever the set lies."""
    paths = [path.absolute() for path in images]
    root = os.path.commonpath([path.parent for path in paths])
    return [path.relative_to(root).as_posix() for path in paths]


def _corners(rows: np.ndarray) -> np.ndarray:
    return np.hstack([rows[:, :2], rows[:, :2] + rows[:, 2:4], rows[:, 4:]])


def _scene(
    name: str,
    image: Path | None,
    targets: np.ndarray,
    found: np.ndarray,
    false: np.ndarray,
    false_alarms: int,
    shape: tuple[int, int] | None = None,
) -> Scene:
    boxes = {"found": targets[found], "missed": targets[~found], "false": false}
    rounded = {kind: rows.round(3) for kind, rows in boxes.items()}
    return Scene(name, str(image.absolute()) if image else None, shape, rounded, false_alarms)


def _run(
    benchmark: str,
    conditions: dict[str, str],
    statistic: Statistic,
    scenes: list[Scene],
    sizes: Mapping[str, int],
    curves: dict[str, np.ndarray],
) -> Run:
    def per_size(kind: str) -> np.ndarray:
        edges = [*sizes.values(), math.inf]
        return np.array([np.histogram(scene.boxes[kind][:, 4], edges)[0] for scene in scenes])

    found = per_size("found")
    targets = found + per_size("missed")

    def found_by_size(copies: np.ndarray) -> dict[str, float]:
        counts = zip(sizes, copies @ found, copies @ targets, strict=True)
        return {size: 100 * part / whole if whole else math.nan for size, part, whole in counts}

    test_set = {
        "test set": _fingerprint([scene.name for scene in scenes], "images"),
        "targets": f"{targets.sum():,}",
    }
    return Run(
        benchmark,
        conditions | test_set,
        figures=_estimates(statistic, len(scenes)),
        sizes=_estimates(found_by_size, len(scenes)),
        targets_by_size=dict(zip(sizes, targets.sum(axis=0).tolist(), strict=True)),
        curves=curves,
        scenes=scenes,
    )


def _estimates(statistic: Statistic, images: int) -> dict[str, Estimate]:
    ranges = intervals(statistic, images)
    values = statistic(np.ones(images, dtype=int))
    return {name: Estimate(float(value), *ranges[name]) for name, value in values.items()}


def _fingerprint(names: Collection[str], what: str) -> str:
    digest = hashlib.sha256(ascii(sorted(names)).encode()).hexdigest()
    return f"{len(names):,} {what} (list {digest[:8]})"

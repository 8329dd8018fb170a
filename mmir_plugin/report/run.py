"""What is kept of a scored run, and its file, report.json."""

import json
import math
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from mmir_plugin.data.files import to_json, written_whole
from mmir_plugin.errors import InputError

FILE = "report.json"
FORMAT = 1
KINDS = ("found", "missed", "false")
BENCHMARKS = ("irstd", "boxes", "wider", "video")


class Estimate(NamedTuple):
    """A figure and its 95% interval. What is undefined is NaN."""

    value: float
    low: float = math.nan
    high: float = math.nan


@dataclass(frozen=True, eq=False)
class Scene:
    """The verdicts on one image.

    Attributes:
        shape: The (height, width) that the boxes refer to, if it may not be the image's own.
        boxes: For each of `KINDS`, rows of x1, y1, x2, y2 and a weight: a target's area, and a
            false alarm's area (infrared) or score.
        false_alarms: How many there were; in a mask, only the largest have a box.
    """

    name: str
    image: str | None
    shape: tuple[int, int] | None
    boxes: dict[str, np.ndarray]
    false_alarms: int


@dataclass(eq=False)
class Run:
    """One method's results on one test set.

    Attributes:
        conditions: What must be equal for two runs to be compared, or averaged.
        confidence: The score from which a detector's boxes count in `sizes` and `scenes`.
        sizes: The percentage of targets found in each range of sizes.
        curves: Each one's 2 x N points.
        heatmaps: JPEG files in base 64, by image.
        clips: The figures of each clip, for video.
    """

    benchmark: str
    conditions: dict[str, str]
    figures: dict[str, Estimate]
    sizes: dict[str, Estimate]
    targets_by_size: dict[str, int]
    curves: dict[str, np.ndarray]
    scenes: list[Scene]
    confidence: float = math.nan
    heatmaps: dict[str, str] = field(default_factory=dict)
    clips: dict[str, dict[str, float]] = field(default_factory=dict)


def save_run(run: Run, folder: Path) -> None:
    content = {
        "format": FORMAT,
        **vars(run),
        "figures": {name: item._asdict() for name, item in run.figures.items()},
        "sizes": {name: item._asdict() for name, item in run.sizes.items()},
        "curves": {name: points.tolist() for name, points in run.curves.items()},
        "scenes": [
            vars(scene) | {"boxes": {kind: rows.tolist() for kind, rows in scene.boxes.items()}}
            for scene in run.scenes
        ],
    }
    with written_whole(folder / FILE) as scratch:
        scratch.write_text(to_json(content), encoding="utf-8")


def load_run(folder: Path) -> Run:
    path, fix = folder / FILE, "Write it with --report DIR on `mmir test` or `mmir score`."
    if not path.is_file():
        raise InputError(f"There is no {FILE} in {folder}. {fix}")
    try:
        content = json.loads(path.read_bytes())
        if content["format"] == FORMAT:
            return _parse(content)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} is damaged, or is not a report ({error!r}). {fix}") from error
    raise InputError(
        f"{path} is of format {content['format']}, and this version reads format {FORMAT}. {fix}"
    )


def _parse(content: dict[str, Any]) -> Run:
    if content["benchmark"] not in BENCHMARKS:
        raise KeyError(content["benchmark"])
    return Run(
        benchmark=content["benchmark"],
        conditions={name: str(value) for name, value in content["conditions"].items()},
        figures=_estimates(content["figures"]),
        sizes=_estimates(content["sizes"]),
        targets_by_size={name: int(content["targets_by_size"][name]) for name in content["sizes"]},
        curves={
            name: np.array(points, dtype=float).reshape(2, -1)
            for name, points in content["curves"].items()
        },
        scenes=[_scene(**scene) for scene in content["scenes"]],
        confidence=_number(content["confidence"]),
        heatmaps=dict(content["heatmaps"]),
        clips={
            clip: {name: _number(figure) for name, figure in figures.items()}
            for clip, figures in content.get("clips", {}).items()
        },
    )


def _scene(name: str, image: str | None, shape: Any, boxes: Any, false_alarms: int) -> Scene:
    rows = {kind: np.array(boxes[kind], dtype=float).reshape(-1, 5) for kind in KINDS}
    return Scene(name, image, shape and (int(shape[0]), int(shape[1])), rows, int(false_alarms))


def _estimates(saved: dict[str, Any]) -> dict[str, Estimate]:
    return {
        name: Estimate(*(_number(item[part]) for part in Estimate._fields))
        for name, item in saved.items()
    }


def _number(saved: float | None) -> float:
    return math.nan if saved is None else float(saved)

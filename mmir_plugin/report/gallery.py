"""Chooses the worst mistakes, and shows what each method did in the same place."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest
from pathlib import Path

import numpy as np

from mmir_plugin.errors import InputError
from mmir_plugin.report import pictures
from mmir_plugin.report.rows import Row, one_line
from mmir_plugin.report.run import Run, Scene

logger = logging.getLogger(__name__)

EXHIBITS = 12  # of each kind of mistake


@dataclass(frozen=True)
class View:
    overview: str
    crop: str
    caption: str


@dataclass(frozen=True)
class Exhibit:
    """One mistake, with a view for each row that was tested on its image."""

    name: str
    caption: str
    views: list[View | None]


def exhibits(rows: Sequence[Row], kind: str) -> list[Exhibit]:
    """The rows' worst 'missed' or 'false' boxes in turn, one to an image, from first seeds."""
    return list(islice(_exhibits([row.runs[0] for row in rows], kind), EXHIBITS))


def _exhibits(runs: Sequence[Run], kind: str) -> Iterator[Exhibit]:
    by_name = [{scene.name: scene for scene in run.scenes} for run in runs]
    shown = set()
    for run, scene in _worst_first(runs, kind):
        key = run.conditions.get("test set"), scene.name
        if key in shown:
            continue
        shown.add(key)
        scenes = [
            _counterpart(scene, run, other, named.get(scene.name))
            for other, named in zip(runs, by_name, strict=True)
        ]
        paths = (one.image for one in scenes if one and one.image and Path(one.image).is_file())
        if not (path := next(paths, None)):
            continue
        try:
            image = pictures.load(path)
        except InputError as error:
            logger.warning("Left out of the gallery: %s", error)
            continue
        box = scene.boxes[kind][scene.boxes[kind][:, 4].argmax()]
        window = pictures.window_around(image, scene, box)
        views = [
            View(
                pictures.to_base64(pictures.overview(image, one, window)),
                pictures.to_base64(pictures.crop(image, one, window)),
                f"{len(one.boxes['found'])} found, {len(one.boxes['missed'])} missed, "
                f"{one.false_alarms} false",
            )
            if one
            else None
            for one in scenes
        ]
        yield Exhibit(one_line(scene.name), _describe(run, kind, box), views)


def _worst_first(runs: Sequence[Run], kind: str) -> Iterator[tuple[Run, Scene]]:
    # In turns, since one method's scores say nothing about another's.
    rankings = [
        sorted(
            ((run, scene) for scene in run.scenes if len(scene.boxes[kind])),
            key=lambda pair: -pair[1].boxes[kind][:, 4].max(),
        )
        for run in runs
    ]
    return (pair for turn in zip_longest(*rankings) for pair in turn if pair)


def _counterpart(scene: Scene, run: Run, other: Run, namesake: Scene | None) -> Scene | None:
    """Two data sets may both have an image called 001, so a name alone is not enough."""
    same_set = run.conditions.get("test set") == other.conditions.get("test set")
    same_file = namesake and scene.image and namesake.image == scene.image
    return namesake if same_set or same_file else None


def _describe(run: Run, kind: str, box: np.ndarray) -> str:
    x1, y1, x2, y2, weight = box.tolist()
    if run.benchmark == "irstd":
        return f"{weight:.0f} px"
    size = f"{x2 - x1:.0f}x{y2 - y1:.0f} px"
    return f"{size}, score {weight:.2f}" if kind == "false" else size

"""Saved detections: COCO's results format, and the `results.jsonl` of `mmir predict`."""

import json
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from mmir_plugin.data.annotations.coco import coco_id
from mmir_plugin.data.annotations.records import numbers
from mmir_plugin.errors import InputError


class Detection(NamedTuple):
    corners: tuple[float, float, float, float]
    score: float
    category: int | str  # a category's id, or a class's name


@dataclass(frozen=True)
class SavedResults:
    """`per_image` says that every image that was run is listed, under its path.

    COCO's format has ids instead, and lists only the images in which something was found.
    """

    images: dict[str, list[Detection]]
    per_image: bool


def read_results(path: Path) -> SavedResults:
    """Tells the two formats apart by their content."""
    try:
        data = path.read_bytes()
        text = data.decode(json.detect_encoding(data)).strip()
        if text.startswith("["):
            return SavedResults(_coco_results(json.loads(text)), per_image=False)
        lines = [json.loads(line) for line in text.split("\n") if line.strip()]
        return SavedResults(_predict_results(lines), per_image=True)
    except OSError as error:
        raise InputError(f"The predictions {path} cannot be read: {error.strerror}") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        cause = f"an entry lacks {error}" if isinstance(error, KeyError) else error
        raise InputError(
            f"{path} must be a JSON list of COCO results (image_id, category_id, bbox, score) "
            f"or a results.jsonl from `mmir predict`: {cause}"
        ) from error


def _coco_results(entries: list[Any]) -> dict[str, list[Detection]]:
    images = defaultdict(list)
    for entry in entries:
        image = str(coco_id(entry["image_id"]))
        x, y, width, height, score = _box_and_score(entry["bbox"], entry["score"], image)
        category = entry.get("category_name") or int(entry["category_id"])
        images[image].append(Detection((x, y, x + width, y + height), score, category))
    return dict(images)


def _predict_results(lines: list[Any]) -> dict[str, list[Detection]]:
    images: dict[str, list[Detection]] = {}
    for line in lines:
        if "error" in line:
            continue
        source = str(line["source"])
        if source in images:
            raise InputError(
                f"{source} has several lines: only still images, each once, are scored"
            )
        images[source] = []
        for entry in line["detections"]:
            x1, y1, x2, y2, score = _box_and_score(entry["box"], entry["score"], source)
            images[source].append(Detection((x1, y1, x2, y2), score, str(entry["label"])))
    return images


def _box_and_score(box: Any, score: Any, image: str) -> list[float]:
    if not isinstance(box, list) or len(box) != 4:
        raise InputError(f"image {image} has the box {box!r}, which should be four numbers")
    values = numbers([*box, score], f"a detection in image {image}")
    if not 0 <= values[4] <= 1:
        raise InputError(f"image {image} has the score {score}: bring scores into 0..1")
    return values

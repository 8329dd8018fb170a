"""LabelMe: a JSON file of shapes for each image."""

import math
from pathlib import Path
from typing import Any

from mmir_plugin.data.annotations.checks import DONT_CARE
from mmir_plugin.data.annotations.records import AnnotatedImage, Box, numbers, read_json
from mmir_plugin.errors import InputError

_CORNERED = ("polygon", "rectangle", "point", "mask", "rotation", "oriented_rectangle")


def read_labelme(file: Path, key: str, image: Path) -> AnnotatedImage:
    content = read_json(file)
    if not isinstance(content, dict) or not isinstance(content.get("shapes"), list):
        raise InputError(f"{file} is named after an image, but has none of LabelMe's shapes")
    height, width = numbers((content.get(x) or 0 for x in ("imageHeight", "imageWidth")), str(file))
    boxes = tuple(box for shape in content["shapes"] for box in _boxes(shape, file))
    return AnnotatedImage(key, image, boxes, (height, width) if height and width else None)


def _boxes(shape: Any, file: Path) -> list[Box]:
    match shape:
        case {"label": str(label), "points": [_, *_] as points} if label.strip() and all(
            isinstance(point, list) and len(point) == 2 for point in points
        ):
            name, kind = label.strip(), shape.get("shape_type") or "polygon"
        case _:
            raise InputError(f"{file} has a shape without a label, or without points of x and y")
    name = DONT_CARE if name == "__ignore__" else name
    values = numbers((value for point in points for value in point), f"{file}: '{name}'")
    if kind in _CORNERED:
        return [Box.around(values, name)]
    if kind == "points":
        return [Box.around(values[at : at + 2], name) for at in range(0, len(values), 2)]
    if kind == "circle" and len(values) == 4:
        (x, y), radius = values[:2], math.dist(values[:2], values[2:])
        return [Box((x - radius, y - radius, x + radius, y + radius), name)]
    raise InputError(f"{file} marks '{name}' by a {kind}. Use a point, box, circle or polygon")

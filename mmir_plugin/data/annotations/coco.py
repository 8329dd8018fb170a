"""COCO's JSON format, as it is published and as labelling tools write it."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path, PureWindowsPath
from typing import Any

from mmir_plugin.data.annotations.records import AnnotatedImage, Box, numbers, read_json
from mmir_plugin.errors import InputError


def read_coco(file: Path, image_folder: Path) -> tuple[list[AnnotatedImage], dict[str, int]]:
    """The images in the file's order, and each class name's category id, in order of id."""
    return parse_coco(read_json(file), file, partial(find_under, [image_folder]))


def parse_coco(
    content: Any, file: Path, locate: Callable[[str], Path]
) -> tuple[list[AnnotatedImage], dict[str, int]]:
    """`locate` gives the image that a `file_name` stands for."""
    try:
        return _parse(content, locate)
    except InputError as error:
        raise InputError(f"{file}: {error}") from error


def find_under(folders: Sequence[Path], name: str) -> Path:
    """Tools put folders of their own before a name, so it is also tried without them."""
    pieces = PureWindowsPath(name).relative_to(PureWindowsPath(name).anchor).parts
    tails = [Path(*pieces[start:]) for start in range(len(pieces))]
    whole = folders[0] / name.replace("\\", "/")
    places = chain([whole], (folder / tail for tail in tails for folder in folders))
    return next(filter(Path.is_file, places), whole)


def _parse(
    content: Any, locate: Callable[[str], Path]
) -> tuple[list[AnnotatedImage], dict[str, int]]:
    if not isinstance(content, dict):
        raise InputError("a COCO file is an object with images, annotations and categories")
    categories = _records(content, "categories", ("id", "name"))
    named = ((coco_id(item["id"]), str(item["name"]).strip()) for item in categories)
    names = _unique(named, "category id")
    listed = (_image(item, locate) for item in _records(content, "images", ("id", "file_name")))
    images = _unique(((image.id, image) for image in listed), "image id")

    boxes: dict[int | str, list[Box]] = {image_id: [] for image_id in images}
    content.setdefault("annotations", [])  # a test set's file has none
    for item in _records(content, "annotations", ("image_id", "category_id", "bbox")):
        what = f"annotation {item.get('id', item['bbox'])}"
        image_id, category_id = coco_id(item["image_id"]), coco_id(item["category_id"])
        if image_id not in images:
            raise InputError(f"{what} has the image_id {image_id}, which no image has")
        if category_id not in names:
            raise InputError(f"{what} has the category_id {category_id}, which no category has")
        boxes[image_id].append(_box(item, names[category_id], what))

    # Roboflow adds a category that only stands above the others.
    parents = {str(x.get("supercategory")).strip() for x in categories}
    used = {coco_id(item["category_id"]) for item in content["annotations"]}
    roots = {coco_id(x["id"]) for x in categories if x.get("supercategory") == "none"} - used
    names = {key: name for key, name in names.items() if key not in roots or name not in parents}
    in_order = sorted(names, key=lambda key: (isinstance(key, str), key))
    category_ids = _unique(((names[key], key) for key in in_order), "category name")
    return [replace(image, boxes=tuple(boxes[key])) for key, image in images.items()], category_ids


def _image(item: dict, locate: Callable[[str], Path]) -> AnnotatedImage:
    height, width = numbers(
        (item.get("height") or 0, item.get("width") or 0), f"image {item['id']}"
    )
    path = locate(str(item["file_name"]))
    return AnnotatedImage(coco_id(item["id"]), path, size=(height, width))


def _box(item: dict, name: str, what: str) -> Box:
    if not isinstance(item["bbox"], list) or len(item["bbox"]) != 4:
        raise InputError(f"{what} has the bbox {item['bbox']!r}, not [x, y, width, height]")
    x, y, width, height = numbers(item["bbox"], what)
    flags = numbers((item.get("iscrowd") or 0, item.get("ignore") or 0), what)
    box = Box((x, y, x + width, y + height), name, any(flags))
    match item:
        case {"attributes": {"rotation": degrees}} if degrees:  # CVAT's, about the middle
            (turn,) = map(math.radians, numbers([degrees], what))
            cos, sin = abs(math.cos(turn)), abs(math.sin(turn))
            across, down = (width * cos + height * sin) / 2, (width * sin + height * cos) / 2
            x, y = x + width / 2, y + height / 2
            x1, y1, x2, y2 = (
                round(edge, 6) for edge in (x - across, y - down, x + across, y + down)
            )
            return replace(box, corners=(x1, y1, x2, y2))
        case {"segmentation": [list(outline)]} if outline and not len(outline) % 2:
            return replace(box, polygon=Box.around(numbers(outline, what), name).polygon)
    return box


def _records(content: dict, section: str, keys: Iterable[str]) -> list[dict]:
    records = content.get(section)
    if not isinstance(records, list):
        raise InputError(f"a COCO file needs a list named '{section}'")
    for index, record in enumerate(records):
        for key in keys:
            if not isinstance(record, dict) or record.get(key) in (None, ""):
                raise InputError(f"{section}[{index}] needs a value for '{key}'")
    return records


def coco_id(value: Any) -> int | str:
    """7, 7.0 and "7" are one id, since tools that write these files mix them."""
    text = str(value).removesuffix(".0") if isinstance(value, float) else str(value)
    return int(text) if text.removeprefix("-").isdecimal() else text


def _unique(pairs: Iterable[tuple[Any, Any]], what: str) -> dict:
    found = {}
    for key, value in pairs:
        if key in found:
            raise InputError(f"the {what} {key!r} is used twice: make it unique")
        found[key] = value
    return found

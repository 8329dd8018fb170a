"""YOLO: a text file for each image, in shares of its sides, and a YAML of classes and splits."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PureWindowsPath
from typing import Any

import yaml

from mmir_plugin.data.annotations.records import AnnotatedImage, Box, numbers
from mmir_plugin.data.lists import read_list
from mmir_plugin.data.media.images import image_size
from mmir_plugin.data.splits.list_files import listed
from mmir_plugin.data.splits.parts import by_folder, part_named
from mmir_plugin.errors import InputError, listing

_NAME_LISTS = ("classes.txt", "obj.names", "_darknet.labels", "labels.txt")
_SLACK = 0.5  # by which a share may lie outside the image. Pixels would lie further.
_MOST_CLASSES = 10_000


@dataclass(frozen=True)
class Description:
    """
    Attributes:
        names: By class number, or `None` where nothing gives them.
        sources: The folders and lists of images of each part.
        has_keypoints: Whether what follows a row's box is a pose, and no polygon.
    """

    names: dict[int, str] | None = None
    sources: dict[str, list[Path]] = field(default_factory=dict)
    has_keypoints: bool = False


def describe(root: Path, files: Sequence[Path]) -> Description:
    contents = {x: _read_yaml(x) for x in files if x.suffix.lower() in (".yaml", ".yml")}
    contents = {
        x: found for x, found in contents.items() if isinstance(found, dict) and "names" in found
    }
    if len(contents) > 1:
        raise InputError(f"Each of these describes a YOLO set. Keep one:{listing(contents)}")
    for file, content in contents.items():
        sources = {
            part: [_locate(root, file, content.get("path"), str(x)) for x in _as_list(given)]
            for key, given in content.items()
            if given and (part := part_named(key))
        }
        return Description(_names(content["names"], file), sources, "kpt_shape" in content)
    lists = {tuple(read_list(x)): x for x in files if x.name.lower() in _NAME_LISTS}
    if len(lists) > 1:
        raise InputError(f"These lists of classes differ. Keep one:{listing(lists.values())}")
    return Description(next((dict(enumerate(names)) for names in lists), None))


def parts_of(description: Description, images: Mapping[str, Path]) -> dict[str, list[str]]:
    """The keys of each part that the YAML states, or else that a folder's name does."""
    parts: dict[str, list[str]] = defaultdict(list)
    for part, sources in description.sources.items():
        for source in sources:  # Roboflow names all three parts, even those that it left out
            if source.is_file():
                parts[part] += listed(images, source)
                if missing := [key for key in parts[part] if key not in images]:
                    raise InputError(f"{source} lists images that are not there:{listing(missing)}")
                continue
            inside = {
                x.relative_to(source).as_posix(): key
                for key, x in images.items()
                if x.is_relative_to(source)
            }
            others = {
                name
                for other, names in by_folder(inside).items()
                if other != part
                for name in names
            }
            parts[part] += [key for name, key in inside.items() if name not in others]
    if description.sources.get("train") and not parts["train"]:
        raise InputError(
            f"The YAML's training images are not there:{listing(description.sources['train'])}"
        )
    if not parts:
        return {}
    # A set that has no other part is often made to validate on its training folder.
    if description.sources.get("val") == description.sources.get("train"):
        parts.pop("val", None)
    stated = {part: keys for part, keys in parts.items() if keys}
    taken = {key for keys in stated.values() for key in keys}
    return {
        part: keys for part, keys in by_folder(images).items() if taken.isdisjoint(keys)
    } | stated


def read_yolo(file: Path, key: str, image: Path, description: Description) -> AnnotatedImage:
    rows = [line.replace(",", " ").split() for line in read_list(file)]
    size = image_size(image) if rows else None
    boxes = (
        _box(row, f"{file}: the row '{' '.join(row)[:60]}'", size, description) for row in rows
    )
    return AnnotatedImage(key, image, tuple(boxes), size)


def _box(row: list[str], what: str, size: Any, description: Description) -> Box:
    number, *shares = numbers(row, what)
    if len(shares) == 5 or description.has_keypoints:  # a confidence or a pose follows the box
        shares = shares[:4]
    if len(shares) < 4 or len(shares) % 2:
        raise InputError(f"{what} is neither 'class x y width height' nor a polygon")
    if not -_SLACK <= min(shares) <= max(shares) <= 1 + _SLACK:
        raise InputError(f"{what} is not in shares of the image's sides, from 0 to 1")
    names = description.names
    if number % 1 or int(number) not in (names or range(_MOST_CLASSES)):
        known = f", but the classes are {names}" if names else ""
        raise InputError(f"{what} has the class {number:g}{known}")
    name = names[int(number)] if names else str(int(number))
    values = [share * size[1 - index % 2] for index, share in enumerate(shares)]
    if len(values) > 4:
        return Box.around([round(value, 3) for value in values], name)
    x, y, width, height = values
    edges = x - width / 2, y - height / 2, x + width / 2, y + height / 2
    x1, y1, x2, y2 = (round(edge, 3) for edge in edges)
    return Box((x1, y1, x2, y2), name)


def _read_yaml(file: Path) -> Any:
    try:
        return yaml.load(file.read_bytes(), yaml.BaseLoader)  # so that a class named no stays text
    except (yaml.YAMLError, OSError, RecursionError) as error:
        raise InputError(f"{file} is not valid YAML: {' '.join(str(error).split())}") from error


def _as_list(value: Any) -> list:
    return value if isinstance(value, list) else [] if value in ("null", "~") else [value]


def _names(given: Any, file: Path) -> dict[int, str]:
    pairs = list(given.items() if isinstance(given, Mapping) else enumerate(_as_list(given)))
    if not all(str(key).isdecimal() and isinstance(name, str) for key, name in pairs):
        raise InputError(f"The names in {file} must be a list, or a name for each class number")
    names = dict(sorted((int(key), name.strip()) for key, name in pairs))
    if len(set(names.values())) < len(pairs):
        raise InputError(f"{file} names a class twice")
    return names


def _locate(root: Path, file: Path, base: Any, source: str) -> Path:
    """Within the root, since the path was written on another machine or for another folder."""
    whole = PureWindowsPath(str(base or ""), source)
    pieces = [piece for piece in whole.relative_to(whole.anchor).parts if piece != ".."]
    tails = (Path(*pieces[start:]) for start in range(len(pieces) or 1))
    places = (folder / tail for tail in tails for folder in (file.parent, root))
    return next(filter(Path.exists, places), file.parent / source)

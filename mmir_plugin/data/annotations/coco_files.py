"""Finds the COCO files of an export, the part that each is of, and the images that they name."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import partial
from pathlib import Path, PureWindowsPath

from mmir_plugin.data.annotations.coco import find_under, parse_coco
from mmir_plugin.data.annotations.records import AnnotatedImage, read_json
from mmir_plugin.data.splits.parts import by_folder, parts_in
from mmir_plugin.errors import InputError, listing

_LIKE_COCO = r"coco|instances|annotation|result"
_NOT_BOXES = ("captions", "person_keypoints", "panoptic", "stuff", "image_info")


def read_coco_files(
    root: Path, files: Sequence[Path], images: Collection[Path]
) -> Iterator[tuple[str, list[AnnotatedImage], dict[str, int]]]:
    """Each one's part, or '' for the whole set, then what `read_coco` gives."""
    namesakes = defaultdict(list)
    for path in images:
        namesakes[path.name].append(path)

    def locate(file: Path, name: str) -> Path:
        home, subset = file.parent, file.stem.removeprefix("instances_")
        near = [home / subset, home, home.parent / "images" / subset, root / subset]
        path = find_under([*near, home / "images", root / "images", root], name)
        if path in images:
            return path
        match namesakes[PureWindowsPath(name).name]:
            case [only]:
                return only
            case []:
                raise InputError(f"its image {name} is not in {root}")
            case several:
                raise InputError(f"its image {name} fits several images:{listing(several)}")

    for part, (file, content) in _by_part(root, files).items():
        found, ids = parse_coco(content, file, partial(locate, file))
        if twice := [path for path, count in Counter(x.path for x in found).items() if count > 1]:
            raise InputError(f"Several of the images in {file} can only be these:{listing(twice)}")
        yield part, found, ids


def _by_part(root: Path, files: Sequence[Path]) -> dict[str, tuple[Path, dict]]:
    """By the part that each is of, training first, or under '' for one that holds them all."""
    found = defaultdict(list)
    for file in files:
        relative = file.relative_to(root).as_posix()
        parts = parts_in(file.stem) or by_folder([relative]).keys()
        if file.stem.startswith(_NOT_BOXES):
            continue
        try:
            content = read_json(file)
        except InputError:
            if parts or re.search(_LIKE_COCO, relative.lower()):
                raise
            continue
        if isinstance(content, dict) and content.keys() >= {"images", "categories"}:
            found[" or ".join(sorted(parts))].append((file, content))
    for own in found.values():
        exact = [pair for pair in own if re.fullmatch("train|val|test", pair[0].stem)]
        own[:] = exact or own
    order = [part for part in ("trainval", "train", "val", "test") if part in found]
    if any(own[1:] for own in found.values()) or (len(found) > 1 and len(order) < len(found)):
        names = listing(file for own in found.values() for file, _ in own)
        raise InputError(
            f"It is not clear which of these COCO files to use. Keep one, or name them train.json, "
            f"val.json and test.json:{names}"
        )
    if found and not order:
        return {"": next(iter(found.values()))[0]}
    return {part: found[part][0] for part in order}

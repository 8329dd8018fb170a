"""Finds a data set's lists of training and test images, and what they name."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path, PureWindowsPath

from mmir_plugin.data.folders import IMAGE_FOLDER, MASK_FOLDERS, id_of, subfolders
from mmir_plugin.data.lists import read_list
from mmir_plugin.data.media.images import IMAGE_SUFFIXES
from mmir_plugin.data.media.video import VIDEO_SUFFIXES
from mmir_plugin.data.splits.parts import PART_NAMES, parts_in
from mmir_plugin.errors import InputError, listing


def listed(keys: Collection[str], path: Path) -> list[str]:
    """The keys that a list names, once each. An entry that matches no image stays as it is."""
    by_tail = defaultdict(list)
    for key in keys:
        pieces = key.split("/")
        for start in range(1, len(pieces)):
            by_tail["/".join(pieces[start:])].append(key)

    def find(entry: str) -> str:
        entry = entry.replace("\\", "/").removeprefix("./")
        name = entry if entry in keys else id_of(entry)
        inside = re.sub(rf"(^|.*/)({IMAGE_FOLDER})/", "", name, flags=re.IGNORECASE)
        unnested = re.sub(rf"/({IMAGE_FOLDER})/", "/", name, flags=re.IGNORECASE)
        for key in (name, unnested, inside, f"{path.stem}/{name}", name.removeprefix("data/")):
            if key in keys:
                return key
        matches = by_tail.get(name, [name])
        if len(matches) > 1:
            raise InputError(
                f"'{entry}' in {path} fits several images; write it as one of:" + listing(matches)
            )
        return matches[0]

    return list(dict.fromkeys(map(find, read_list(path))))


def find_lists(root: Path, chosen: str | None = None) -> dict[str, Path]:
    """Each part's list: from the chosen folder, the root, or the folders that have any."""
    if chosen:
        if not (root / chosen).is_dir() or not (lists := _lists_in(root / chosen)):
            others = [folder.relative_to(root) for folder in _folders_with_lists(root)]
            raise InputError(
                f"There is no train.txt, trainval.txt or test.txt in {root / chosen}. "
                f"The folders that hold lists are:{listing(others) or ' none'}"
            )
        return lists
    if lists := _lists_in(root):
        return lists
    choices = _folders_with_lists(root)
    if len(choices) > 1 and len(set(map(_content, choices.values()))) > 1:
        raise InputError(
            "Several folders hold lists. Choose one with the dataset's `lists` option, "
            f"or give a list file as the split:{listing(choices)}"
        )
    return next(iter(choices.values()), {})


def _folders_with_lists(root: Path) -> dict[Path, dict[str, Path]]:
    """One level down or, failing that, two, as in VOC's ImageSets/Main."""

    def inside(parent: Path, others: Iterable[str]) -> list[Path]:
        return [x for x in subfolders(parent) if not re.fullmatch("|".join(others), x.name.lower())]

    def holding(folders: Iterable[Path]) -> dict[Path, dict[str, Path]]:
        return {folder: lists for folder in folders if (lists := _lists_in(folder))}

    # YOLO's labels are text files too, and may be named test_1.txt.
    pictures = (IMAGE_FOLDER, *MASK_FOLDERS)
    deeper = (x for up in inside(root, pictures) for x in inside(up, pictures))
    return holding(inside(root, ["labels?"])) or holding(deeper)


def _content(lists: dict[str, Path]) -> tuple[frozenset[str], ...]:
    """The training, validation and test images' ids, however the lists spell them."""
    paths = lists.get("trainval") or lists.get("train"), lists.get("val"), lists.get("test")
    entries = (read_list(path) if path else [] for path in paths)
    return tuple(frozenset(id_of(PureWindowsPath(x).name) for x in part) for part in entries)


def media_stems(paths: Iterable[Path]) -> set[str]:
    """A text file that is named after an image or a video holds its labels, and is no list."""
    return {path.stem for path in paths if path.suffix.lower() in IMAGE_SUFFIXES + VIDEO_SUFFIXES}


def _lists_in(folder: Path) -> dict[str, Path]:
    paths = sorted(folder.iterdir())
    media = media_stems(paths)
    texts = [path for path in paths if path.suffix.lower() == ".txt" and path.stem not in media]
    lists = {}
    for part in PART_NAMES:
        exact = [path for path in texts if re.fullmatch(PART_NAMES[part], path.stem.lower())]
        matches = exact or [path for path in texts if parts_in(path.stem) == {part}]
        if len(matches) > 1:
            raise InputError(
                f"Several lists could be '{part}'; keep one, or give it as the split:"
                + listing(matches)
            )
        if matches:
            lists[part] = matches[0]
    return lists

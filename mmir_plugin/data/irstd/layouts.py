"""Finds the images, masks and lists under an infrared data set's root."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from mmir_plugin.data.irstd.parts import PART_NAMES, part_named, parts_in
from mmir_plugin.data.lists import natural_order, read_list
from mmir_plugin.data.media.images import IMAGE_SUFFIXES
from mmir_plugin.errors import InputError, listing

_IMAGE_FOLDER = r"images?|imgs?|.+_img|img_dir"
# In order, since beside masks/, the others hold something else.
_MASK_FOLDERS = (r"masks?", r"labels?|.+_label", r"ann_dir|annotations")
_MASK_TAG = "_pixels0"


@dataclass(frozen=True)
class Files:
    """Images and masks by key. In a set split by folders, a key starts with its part's folder."""

    images: dict[str, Path]
    masks: dict[str, Path]

    def listed(self, path: Path) -> list[str]:
        """The keys that a list names, once each. An entry that matches no image stays as it is."""
        by_tail = defaultdict(list)
        for key in self.images:
            pieces = key.split("/")
            for start in range(1, len(pieces)):
                by_tail["/".join(pieces[start:])].append(key)

        def find(entry: str) -> str:
            entry = entry.replace("\\", "/").removeprefix("./")
            name = entry if entry in self.images else _id_of(entry)
            inside = re.sub(rf"(^|.*/)({_IMAGE_FOLDER})/", "", name, flags=re.IGNORECASE)
            unnested = re.sub(rf"/({_IMAGE_FOLDER})/", "/", name, flags=re.IGNORECASE)
            for key in (name, unnested, inside, f"{path.stem}/{name}"):
                if key in self.images:
                    return key
            matches = by_tail.get(name, [name])
            if len(matches) > 1:
                raise InputError(
                    f"'{entry}' in {path} fits several images; write it as one of:"
                    + listing(matches)
                )
            return matches[0]

        return list(dict.fromkeys(map(find, read_list(path))))


def index_images(folder: str | Path) -> dict[str, Path]:
    """Every image under a folder, by id: its relative path less the suffix and `_pixels0`."""
    folder = Path(folder)
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    found = defaultdict(list)
    followed: set[Path] = set()

    def is_new(path: Path) -> bool:
        """A link back up, or a second one to the same place, would be walked without end."""
        if not path.is_symlink():
            return True
        real, count = path.resolve(), len(followed)
        followed.add(real)
        above = (folder.resolve(), path.parent.resolve())
        return len(followed) > count and not any(place.is_relative_to(real) for place in above)

    for parent, folders, names in os.walk(folder, followlinks=True):
        folders[:] = [x for x in sorted(folders) if _is_visible(x) and is_new(Path(parent, x))]
        for path in (Path(parent, name) for name in names if _is_visible(name)):
            if path.suffix.lower() in IMAGE_SUFFIXES:
                found[_id_of(path.relative_to(folder).as_posix())].append(path)
    clashes = [" and ".join(sorted(map(str, paths))) for paths in found.values() if paths[1:]]
    if clashes:
        raise InputError(f"These files share an id; keep one of each:{listing(sorted(clashes))}")
    return {name: found[name][0] for name in natural_order(found)}


def find_files(root: Path) -> Files:
    """Indexes `images/` and `masks/`, under the root itself or under a folder for each part."""
    if not root.is_dir():
        raise InputError(f"The data root {root} is not a folder")
    homes = {"": root}
    if not _subfolder(root, _IMAGE_FOLDER):
        inner = [home for home in _subfolders(root) if _subfolder(home, _IMAGE_FOLDER)]
        if any(part_named(home.name) for home in inner):
            homes = {f"{home.name.lower()}/": home for home in inner}

    def index(*patterns: str) -> dict[str, Path]:
        files: dict[str, Path] = {}
        for prefix, home in homes.items():
            folders = filter(None, (_subfolder(home, name) for name in patterns))
            found = next(filter(None, map(index_images, folders)), {})
            files |= {prefix + name: path for name, path in found.items()}
        return files

    if not (images := index(_IMAGE_FOLDER)):
        raise InputError(
            f"No images found in {root}. The data root must hold images/ and masks/, "
            "IRSTD1k_Img/ and IRSTD1k_Label/, or trainval/ and test/ with such folders in each. "
            f"It holds:{listing(sorted(path.name for path in root.iterdir())) or ' nothing'}"
        )
    return Files(images, index(*_MASK_FOLDERS))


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

    def inside(parent: Path) -> list[Path]:
        pictures = "|".join((_IMAGE_FOLDER, *_MASK_FOLDERS))
        return [x for x in _subfolders(parent) if not re.fullmatch(pictures, x.name.lower())]

    def holding(folders: Iterable[Path]) -> dict[Path, dict[str, Path]]:
        return {folder: lists for folder in folders if (lists := _lists_in(folder))}

    return holding(_subfolders(root)) or holding(x for up in inside(root) for x in inside(up))


def _content(lists: dict[str, Path]) -> tuple[frozenset[str], ...]:
    """The training, validation and test images' ids, however the lists spell them."""
    paths = lists.get("trainval") or lists.get("train"), lists.get("val"), lists.get("test")
    entries = (read_list(path) if path else [] for path in paths)
    return tuple(frozenset(_id_of(PureWindowsPath(x).name) for x in part) for part in entries)


def _lists_in(folder: Path) -> dict[str, Path]:
    texts = sorted(path for path in folder.iterdir() if path.suffix.lower() == ".txt")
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


def _subfolders(parent: Path) -> list[Path]:
    return sorted(
        path
        for path in parent.iterdir()
        if _is_visible(path.name) and path.is_dir() and os.access(path, os.R_OK)
    )


def _subfolder(parent: Path, pattern: str) -> Path | None:
    matches = [path for path in _subfolders(parent) if re.fullmatch(pattern, path.name.lower())]
    if len(matches) > 1:
        raise InputError(f"These folders have the same role; keep one:{listing(matches)}")
    return matches[0] if matches else None


def _is_visible(name: str) -> bool:
    return not name.startswith(".") and name != "__MACOSX"


def _id_of(name: str) -> str:
    stem, dot, suffix = name.rpartition(".")
    return (stem if dot + suffix.lower() in IMAGE_SUFFIXES else name).removesuffix(_MASK_TAG)

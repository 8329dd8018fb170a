"""Walks a data set's folders, and knows their usual names."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from mmir_plugin.data.lists import natural_order
from mmir_plugin.data.media.images import IMAGE_SUFFIXES
from mmir_plugin.data.results.folder import claimed
from mmir_plugin.errors import InputError, listing

IMAGE_FOLDER = r"images?|imgs?|.+_img|img_dir|jpegimages"
# In order, since beside masks/, the others hold something else.
MASK_FOLDERS = (r"masks?", r"labels?|.+_label", r"ann_dir|annotations")
_MASK_TAG = "_pixels0"


def walk(folder: Path) -> Iterator[Path]:
    """Every visible file under a folder, through links too, but for the results of a prediction."""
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
        results = claimed(Path(parent)) if Path(parent) != folder else []
        visible = (x for x in sorted(folders) if _is_visible(x) and x not in results)
        folders[:] = [x for x in visible if is_new(Path(parent, x))]
        yield from (Path(parent, name) for name in sorted(names) if _is_visible(name))


def index_images(folder: str | Path) -> dict[str, Path]:
    """Every image under a folder, by id: its relative path less the suffix and `_pixels0`."""
    folder = Path(folder)
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder")
    images = (path for path in walk(folder) if path.suffix.lower() in IMAGE_SUFFIXES)
    return one_each((id_of(path.relative_to(folder).as_posix()), path) for path in images)


def one_each(files: Iterable[tuple[str, Path]]) -> dict[str, Path]:
    """By id, in natural order."""
    found = defaultdict(list)
    for name, path in files:
        found[name].append(path)
    clashes = [" and ".join(sorted(map(str, paths))) for paths in found.values() if paths[1:]]
    if clashes:
        raise InputError(f"These files share an id; keep one of each:{listing(sorted(clashes))}")
    return {name: found[name][0] for name in natural_order(found)}


def subfolders(parent: Path) -> list[Path]:
    return sorted(
        path
        for path in parent.iterdir()
        if _is_visible(path.name) and path.is_dir() and os.access(path, os.R_OK)
    )


def _is_visible(name: str) -> bool:
    return not name.startswith(".") and name != "__MACOSX"


def id_of(name: str) -> str:
    stem, dot, suffix = name.rpartition(".")
    return (stem if dot + suffix.lower() in IMAGE_SUFFIXES else name).removesuffix(_MASK_TAG)

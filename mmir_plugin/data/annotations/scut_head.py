"""SCUT-HEAD: two VOC sets, read as one."""

import filecmp
import hashlib
import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from mmir_plugin.data.annotations.checks import log_fault
from mmir_plugin.data.annotations.records import AnnotatedImage, Box
from mmir_plugin.data.annotations.voc import VocFolder
from mmir_plugin.errors import InputError

logger = logging.getLogger(__name__)

CLASS = "head"

_PARTS = ("SCUT_HEAD_Part_A", "SCUT_HEAD_Part_B")
_MISSPELT = "headdddddaaddwddd"
# Each split, and those whose images it must not hold.
_HELD_OUT = {"train": ("val", "test"), "val": (), "trainval": ("test",), "test": ()}

Entry = tuple[VocFolder, str]  # a part, and an id in it


def read_scut_head(root: Path, split: str, partition: str = "published") -> list[AnnotatedImage]:
    """A split of both parts. A training split loses its copies of held-out images.

    The `published` partition is the data set's own lists. `paper` pools them and cuts 70/10/20,
    as the SFE-DETR paper does; its own lists are not given, so the images differ from its.
    """
    if split not in _HELD_OUT:
        raise InputError(f"SCUT-HEAD's splits are {', '.join(_HELD_OUT)}, not '{split}'")
    if partition not in _PARTITIONS:
        raise InputError(f"SCUT-HEAD's partition is 'published' or 'paper', not '{partition}'")
    if missing := [name for name in _PARTS if not (root / name).is_dir()]:
        raise InputError(
            f"{root} lacks {' and '.join(missing)}: unpack both parts of SCUT-HEAD there, or "
            "point the data root at the folder that holds them"
        )
    parts, select = [VocFolder(root / name) for name in _PARTS], _PARTITIONS[partition]
    entries = select(parts, split)
    held_out: list[Entry] = []
    for other in _HELD_OUT[split]:
        others = select(parts, other)
        if set(others) == set(entries):
            logger.warning("The %s and %s lists are the same: scores are no test", split, other)
        else:
            held_out += others
    entries = _without_copies(entries, held_out)
    return _respelt([image for part in parts for image in part.read(_ids_in(part, entries))])


def _published(parts: Sequence[VocFolder], split: str) -> list[Entry]:
    return [(part, image_id) for part in parts for image_id in part.ids(split)]


def _pooled(parts: Sequence[VocFolder], split: str) -> list[Entry]:
    pool = dict.fromkeys(_published(parts, "trainval") + _published(parts, "test"))
    # Ordered by a hash of the name, a shuffle that no library's version can change.
    order = sorted(pool, key=lambda entry: hashlib.sha256(entry[1].encode()).digest())
    tenths = {"train": (0, 7), "val": (7, 8), "trainval": (0, 8), "test": (8, 10)}[split]
    start, end = (len(order) * tenth // 10 for tenth in tenths)
    return sorted(order[start:end], key=lambda entry: entry[1])


_PARTITIONS = {"published": _published, "paper": _pooled}


def _ids_in(part: VocFolder, entries: Iterable[Entry]) -> list[str]:
    return [image_id for owner, image_id in entries if owner is part]


def _without_copies(entries: Sequence[Entry], held_out: Iterable[Entry]) -> list[Entry]:
    """Only files of equal length are compared, so that next to nothing is read."""
    by_length = defaultdict(list)
    for part, image_id in held_out:
        if (path := part.image_path(image_id)).is_file():
            by_length[path.stat().st_size].append(path)

    kept, copies = [], []
    for part, image_id in entries:
        path = part.image_path(image_id)
        rivals = by_length[path.stat().st_size] if path.is_file() else []
        if any(filecmp.cmp(path, rival, shallow=False) for rival in rivals):
            copies.append(path.name)
        else:
            kept.append((part, image_id))
    log_fault("Training copies of validation or test images, dropped", copies)
    return kept


def _respelt(images: Sequence[AnnotatedImage]) -> list[AnnotatedImage]:
    def mend(box: Box) -> Box:
        return replace(box, name=CLASS) if box.name == _MISSPELT else box

    names = [image.path.name for image in images for box in image.boxes if box.name == _MISSPELT]
    log_fault(f"Boxes labelled '{_MISSPELT}', taken as heads", names)
    return [replace(image, boxes=tuple(map(mend, image.boxes))) for image in images]

"""The table of label formats, through which both training and scoring read boxes."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from mmir_plugin.data.annotations import coco, exports, scut_head, voc, wider
from mmir_plugin.data.annotations.records import AnnotatedImage
from mmir_plugin.data.lists import read_list
from mmir_plugin.data.splits import apart_from, choose
from mmir_plugin.data.splits.parts import PART_NAMES
from mmir_plugin.errors import InputError, listing


@dataclass(frozen=True)
class Source:
    """Where labels are, and how to read them. A format takes the fields that it has a use for.

    Attributes:
        path: A data set's folder, or a file of labels.
        images: The folder that such a file's image names start from.
        partition: SCUT-HEAD's lists, 'published' or 'paper'.
        one_based: Whether a VOC set counts pixels from 1.
        skip_missing: Whether WIDER FACE's complete labels may serve a part of its images.
        may_split: Whether a tool's export that has no test part may be given one.
    """

    path: Path
    split: str = "train"
    images: Path = Path()
    partition: str = "published"
    one_based: bool = True
    skip_missing: bool = False
    may_split: bool = False


class Labels(NamedTuple):
    """
    Attributes:
        classes: Gives the names in the order that numbers them, which may read the other splits.
        category_ids: The format's own number for each class, if it has any.
        format, parts: What was found, and how many images each split has, where that is known.
    """

    images: list[AnnotatedImage]
    classes: Callable[[], list[str]]
    category_ids: dict[str, int] | None = None
    format: str = ""
    parts: dict[str, int] | None = None


class Format(NamedTuple):
    is_at: Callable[[Path], bool]
    read: Callable[[Source], Labels]


def _coco(source: Source) -> Labels:
    images, ids = coco.read_coco(source.path, source.images)
    return Labels(images, lambda: list(ids), ids, "COCO")


def _scut_head(source: Source) -> Labels:
    images = scut_head.read_scut_head(source.path, source.split, source.partition)
    return Labels(images, lambda: [scut_head.CLASS], format="SCUT-HEAD")


def _wider(source: Source) -> Labels:
    images = wider.read_wider(source.path, source.split, skip_missing=source.skip_missing)
    return Labels(images, lambda: [wider.CLASS], format="WIDER FACE")


def _voc(source: Source) -> Labels:
    folder = voc.VocFolder(source.path, one_based=source.one_based)
    split, lists = source.split, voc.voc_lists(source.path)
    stand_ins = {"train": "trainval", "test": "val"}
    name = {part: part if part in lists or x not in lists else x for part, x in stand_ins.items()}
    ids = folder.ids(name.get(split, split))
    if split in ("train", "trainval") and name["test"] in lists:
        ids = apart_from(ids, set(folder.ids(name["test"])))
    sizes = {part: len(read_list(lists[part])) for part in PART_NAMES if part in lists}
    return Labels(folder.read(ids), folder.class_names, format="VOC", parts=sizes)


def _is_split_voc(root: Path) -> bool:
    """Any other, such as CVAT's with its one default.txt, is read as an export."""
    return (root / "JPEGImages").is_dir() and not voc.voc_lists(root).keys().isdisjoint(
        {"val", "test"}
    )


def _export(source: Source) -> Labels:
    if not (found := exports.read_export(source.path, one_based=source.one_based)):
        raise InputError(
            f"No labels found in {source.path}. Export the images with their labels, as YOLO, "
            "COCO, VOC or LabelMe, or put each video's MOTChallenge file beside it."
        )
    images = found.with_unlabelled(as_empty=found.absent_is_empty)
    keys, parts = choose(found.pool(images), source.split, may_split=source.may_split)
    if missing := [key for key in keys if key not in images]:
        raise InputError(f"These are listed, but lack an image or labels:{listing(missing)}")
    sizes = {part: len(members) for part, members in parts.items()}
    ids = found.category_ids.get(keys[0])
    return Labels([images[key] for key in keys], lambda: found.classes, ids, found.format, sizes)


FORMATS = {
    "coco": Format(Path.is_file, _coco),
    "scut-head": Format(lambda root: any(root.glob("SCUT_HEAD_Part_*")), _scut_head),
    "wider": Format(lambda root: (root / "wider_face_split").is_dir(), _wider),
    "voc": Format(_is_split_voc, _voc),
    "export": Format(Path.is_dir, _export),  # last: its reader says what any other folder lacks
}


def read_labels(source: Source, name: str | None = None) -> Labels:
    """In the format of this name, or else in the first that is found at the source's path."""
    name = name or next((name for name in FORMATS if FORMATS[name].is_at(source.path)), None)
    if name is None:
        raise InputError(f"{source.path} does not exist: give a COCO file or a data set's folder")
    return FORMATS[name].read(source)

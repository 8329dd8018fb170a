"""A folder as a labelling tool exported it: finds its images, labels, classes and splits."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from tqdm import tqdm

from mmir_plugin.data.annotations import yolo
from mmir_plugin.data.annotations.checks import DONT_CARE, class_names, log_fault
from mmir_plugin.data.annotations.clips import read_clip
from mmir_plugin.data.annotations.coco_files import read_coco_files
from mmir_plugin.data.annotations.labelme import read_labelme
from mmir_plugin.data.annotations.records import AnnotatedImage
from mmir_plugin.data.annotations.voc import read_voc
from mmir_plugin.data.folders import IMAGE_FOLDER, MASK_FOLDERS, one_each, walk
from mmir_plugin.data.media.images import IMAGE_SUFFIXES
from mmir_plugin.data.media.video import is_video
from mmir_plugin.data.splits import Parts, Pool
from mmir_plugin.data.splits.parts import by_folder
from mmir_plugin.errors import InputError, listing

_LABEL_FOLDER = "|".join((*MASK_FOLDERS, r"annotation|anns?|xmls?|jsons?|txts?"))

Reader = Callable[[Path, str, Path], AnnotatedImage]


@dataclass
class Export:
    """Images go by key: their path, less its suffix and such folders as `images`.

    Attributes:
        unlabelled: The images that no label file speaks of.
        category_ids: For each image of a COCO file, that file's number for each class.
    """

    root: Path
    unlabelled: dict[str, Path]
    images: dict[str, AnnotatedImage] = field(default_factory=dict)
    formats: dict[str, str] = field(default_factory=dict)  # by key
    classes: list[str] = field(default_factory=list)
    stated: Parts = field(default_factory=dict)
    category_ids: dict[str, dict[str, int]] = field(default_factory=dict)

    @property
    def format(self) -> str:
        return " and ".join(sorted(set(self.formats.values())))

    @property
    def absent_is_empty(self) -> bool:
        """YOLO writes no file for an empty image. The others write none for one not yet done."""
        return self.format == "YOLO"

    def with_unlabelled(self, *, as_empty: bool) -> dict[str, AnnotatedImage]:
        homes = {image.path.parent for image in self.images.values()}
        # Not such pictures as a plot beside the YAML.
        others = {
            key: AnnotatedImage(key, path)
            for key, path in self.unlabelled.items()
            if path.parent in homes or _is_in(IMAGE_FOLDER, path.relative_to(self.root))
        }
        # A part in which nothing is labelled is not known to be empty.
        parts = (*self.stated.values(), *by_folder([*self.images, *others]).values())
        unknown = {x for own in parts if self.images.keys().isdisjoint(own) for x in own}
        empty = {key: others[key] for key in others if as_empty and key not in unknown}
        log_fault(
            "Images with no label file, left out",
            [others[x].path.name for x in others if x not in empty],
        )
        return self.images | empty

    def pool(self, keys: Mapping[str, object]) -> Pool:
        stated = {part: [key for key in own if key in keys] for part, own in self.stated.items()}
        clips = {key: image.clip for key, image in self.images.items() if image.clip}
        return Pool(self.root, keys.keys(), {x: own for x, own in stated.items() if own}, clips)

    def add(self, key: str, image: AnnotatedImage, format: str) -> None:
        if self.formats.setdefault(key, format) != format:
            raise InputError(
                f"{image.path} is labelled both as {self.formats[key]} and as {format}. "
                f"Move one kind of label out of {self.root}."
            )
        self.images[key] = image
        self.unlabelled.pop(key, None)


def read_export(root: Path, *, one_based: bool = True) -> Export | None:
    """`None` if the folder holds no labels but masks."""
    files = list(walk(root))
    key_of = {path: _key(path.relative_to(root)) for path in files}
    pictures = (path for path in files if path.suffix.lower() in IMAGE_SUFFIXES)
    images = one_each(
        (key_of[x], x) for x in pictures if not _is_in(_LABEL_FOLDER, x.relative_to(root))
    )
    videos = one_each((key_of[x], x) for x in files if is_video(x) and key_of[x] not in images)
    by_suffix = defaultdict(list)
    for path in files:
        by_suffix[path.suffix.lower()].append(path)

    export = Export(root, dict(images))
    has_text = any(key_of[path] in images for path in by_suffix[".txt"])
    described = yolo.describe(root, files) if has_text else yolo.Description()
    readers: dict[str, tuple[str, Reader]] = {
        ".txt": ("YOLO", partial(yolo.read_yolo, description=described)),
        ".json": ("LabelMe", read_labelme),
        ".xml": ("VOC", partial(read_voc, one_based=one_based)),
    }
    for suffix, (format, read) in readers.items():
        own = one_each((key_of[x], x) for x in by_suffix[suffix] if key_of[x] in images)
        for key, file in tqdm(own.items(), f"Reading {format}", leave=False, delay=1, disable=None):
            export.add(key, read(file, key, images[key]), format)
        homes = {file.parent for file in own.values()} - {root}
        near = (
            x
            for x in by_suffix[suffix]
            if x.parent in homes or _is_in("labels?", x.relative_to(root))
        )
        _check_strays(
            [x for x in near if key_of[x] not in images and x.name != "classes.txt"], export
        )
    _add_clips(
        export, one_each((key_of[x], x) for x in by_suffix[".txt"] if key_of[x] in videos), videos
    )

    named: list[str] = []
    keys = {path: key for key, path in images.items()}
    others = [x for x in by_suffix[".json"] if key_of[x] not in images]
    for part, found, ids in read_coco_files(root, others, keys):
        named += ids
        for image in found:
            export.add(keys[image.path], image, "COCO")
            export.category_ids[keys[image.path]] = ids
        export.stated |= {part: [keys[image.path] for image in found]} if part else {}
    export.stated |= yolo.parts_of(described, images)
    if export.stated:
        placed = {key for members in export.stated.values() for key in members}
        log_fault("Labelled images in no split, left out", sorted(export.images.keys() - placed))
    used = class_names(list(export.images.values()))
    if has_text and not described.names and all(map(str.isdecimal, used)):
        used.sort(key=int)
    every = dict.fromkeys([*(described.names or {}).values(), *named, *used])
    export.classes = [name for name in every if name.lower() != DONT_CARE]
    return export if export.images else None


def _check_strays(strays: Sequence[Path], export: Export) -> None:
    """Labels that seem meant for an image which has none would leave it as background."""
    lacking = {path.stem.casefold() for path in export.unlabelled.values()}
    if astray := [path for path in strays if path.stem.casefold() in lacking]:
        raise InputError(
            "These label files pair with no image, though images of their names have no labels. "
            f"Give both the same names and folders:{listing(astray)}"
        )
    log_fault("Label files with no image, left out", [path.name for path in strays])


def _add_clips(export: Export, files: Mapping[str, Path], videos: Mapping[str, Path]) -> None:
    for key, file in tqdm(files.items(), "Sampling clips", leave=False, delay=1, disable=None):
        for frame in read_clip(file, key, videos[key]):
            export.add(str(frame.id), frame, "MOTChallenge")
    if files:
        log_fault(
            "Videos with no label file, left out",
            [videos[x].name for x in videos if x not in files],
        )


def _key(relative: Path) -> str:
    roles = f"{IMAGE_FOLDER}|{_LABEL_FOLDER}"
    folders = [name for name in relative.parts[:-1] if not re.fullmatch(roles, name.lower())]
    return "/".join([*folders, relative.stem])


def _is_in(pattern: str, relative: Path) -> bool:
    return any(re.fullmatch(pattern, name.lower()) for name in relative.parts[:-1])

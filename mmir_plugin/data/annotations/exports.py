"""A folder as a labelling tool exported it: finds its images, labels, classes and splits."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path, PureWindowsPath

from tqdm import tqdm

from mmir_plugin.data.annotations import yolo
from mmir_plugin.data.annotations.checks import DONT_CARE, class_names, log_fault
from mmir_plugin.data.annotations.clips import read_clip
from mmir_plugin.data.annotations.coco import find_under, parse_coco
from mmir_plugin.data.annotations.labelme import read_labelme
from mmir_plugin.data.annotations.records import AnnotatedImage, read_json
from mmir_plugin.data.annotations.voc import read_voc
from mmir_plugin.data.folders import IMAGE_FOLDER, MASK_FOLDERS, one_each, walk
from mmir_plugin.data.media.images import IMAGE_SUFFIXES
from mmir_plugin.data.media.video import is_video
from mmir_plugin.data.splits import Parts, Pool
from mmir_plugin.data.splits.list_files import listed
from mmir_plugin.data.splits.parts import by_folder, parts_in
from mmir_plugin.errors import InputError, listing

_LABEL_FOLDER = "|".join((*MASK_FOLDERS, r"annotation|anns?|xmls?|jsons?|txts?"))
_LIKE_COCO = r"coco|instances|annotation|result"
_NOT_BOXES = ("captions", "person_keypoints", "panoptic", "stuff", "image_info")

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
        if not as_empty:
            log_fault("Images with no label file, left out", [x.path.name for x in others.values()])
        return self.images | (others if as_empty else {})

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
    videos = one_each((key_of[path], path) for path in files if is_video(path))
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
        strays = [
            x.name for x in by_suffix[suffix] if x.parent in homes and key_of[x] not in images
        ]
        log_fault("Label files with no image, left out", [x for x in strays if x != "classes.txt"])
    clips = one_each(
        (key_of[x], x) for x in by_suffix[".txt"] if key_of[x] in videos.keys() - images.keys()
    )
    for key, file in tqdm(clips.items(), "Sampling clips", leave=False, delay=1, disable=None):
        for frame in read_clip(file, key, videos[key]):
            export.add(str(frame.id), frame, "MOTChallenge")
    log_fault(
        "Videos with no label file, left out",
        [videos[x].name for x in videos if clips and x not in clips],
    )

    named = _add_coco(export, [x for x in by_suffix[".json"] if key_of[x] not in images], images)
    export.stated |= _yolo_parts(described, images)
    used = class_names(list(export.images.values()))
    if has_text and not described.names and all(map(str.isdecimal, used)):
        used.sort(key=int)
    every = dict.fromkeys([*(described.names or {}).values(), *named, *used])
    export.classes = [name for name in every if name.lower() != DONT_CARE]
    return export if export.images else None


def _key(relative: Path) -> str:
    roles = f"{IMAGE_FOLDER}|{_LABEL_FOLDER}"
    folders = [name for name in relative.parts[:-1] if not re.fullmatch(roles, name.lower())]
    return "/".join([*folders, relative.stem])


def _is_in(pattern: str, relative: Path) -> bool:
    return any(re.fullmatch(pattern, name.lower()) for name in relative.parts[:-1])


def _yolo_parts(described: yolo.Description, images: Mapping[str, Path]) -> Parts:
    parts: Parts = defaultdict(list)
    for part, sources in described.sources.items():
        for source in sources:  # Roboflow names all three parts, even those that it left out
            if source.is_file():
                parts[part] += listed(images, source)
            else:
                parts[part] += [key for key, path in images.items() if path.is_relative_to(source)]
    if described.sources.get("train") and not parts["train"]:
        raise InputError(
            f"The YAML's training images are not there:{listing(described.sources['train'])}"
        )
    # A set that has no other part is often made to validate on its training images.
    return {part: keys for part, keys in parts.items() if part == "train" or keys != parts["train"]}


def _add_coco(export: Export, files: Sequence[Path], images: Mapping[str, Path]) -> list[str]:
    """Adds those of the files that are COCO's. Returns their classes."""
    root, keys, namesakes = (
        export.root,
        {path: key for key, path in images.items()},
        defaultdict(list),
    )
    for path in images.values():
        namesakes[path.name].append(path)

    def locate(file: Path, name: str) -> Path:
        subset = file.stem.removeprefix("instances_")
        near = (file.parent / subset, file.parent, file.parent.parent / "images" / subset)
        path = find_under(
            [*near, root / subset, file.parent / "images", root / "images", root], name
        )
        same_name = namesakes.get(PureWindowsPath(name).name, [])
        if path not in keys and len(same_name) != 1:
            problem = (
                f"fits several images:{listing(same_name)}" if same_name else f"is not in {root}"
            )
            raise InputError(f"its image {name} {problem}")
        return path if path in keys else same_name[0]

    classes: list[str] = []
    for part, (file, content) in _coco_files(root, files).items():
        found, ids = parse_coco(content, file, partial(locate, file))
        classes += ids
        for image in found:
            export.add(keys[image.path], image, "COCO")
            export.category_ids[keys[image.path]] = ids
        if part:
            export.stated[part] = [keys[image.path] for image in found]
    return classes


def _coco_files(root: Path, files: Sequence[Path]) -> dict[str, tuple[Path, dict]]:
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

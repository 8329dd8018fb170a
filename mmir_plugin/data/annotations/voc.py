"""Pascal VOC: `JPEGImages/`, an XML file each in `Annotations/`, lists in `ImageSets/Main/`."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from xml.etree import ElementTree

from tqdm import tqdm

from mmir_plugin.data.annotations.checks import class_names, log_fault
from mmir_plugin.data.annotations.records import AnnotatedImage, Box, numbers
from mmir_plugin.data.lists import read_list
from mmir_plugin.data.media.images import IMAGE_SUFFIXES
from mmir_plugin.errors import InputError, listing

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_FLAGS = {"": False, "0": False, "false": False, "unspecified": False, "1": True, "true": True}


class VocFolder:
    """One VOC set. Files pair by name: an XML file's own `<filename>` is too often stale.

    VOC counts pixels from 1 and includes both ends, so `xmin` and `ymin` are lowered by 1. With
    `one_based=False` the four numbers are taken as they are.
    """

    def __init__(self, root: Path, *, one_based: bool = True) -> None:
        self.root, self.one_based = root, one_based
        self._images = _files_by_id(root / "JPEGImages", IMAGE_SUFFIXES)
        self._annotations = _files_by_id(root / "Annotations", (".xml",))

    def ids(self, split: str) -> list[str]:
        """The ids in `ImageSets/Main/<split>.txt`, each once."""
        file = voc_lists(self.root).get(split.lower(), self.root / f"ImageSets/Main/{split}.txt")
        if not file.is_file():
            others = ", ".join(sorted(path.stem for path in file.parent.glob("*.txt"))) or "none"
            raise InputError(f"{file} is missing: list image names in it (splits there: {others})")
        counts = Counter(map(self._id, read_list(file)))
        log_fault("Images listed twice, used once", [name for name in counts if counts[name] > 1])
        return list(counts)

    def image_path(self, image_id: str) -> Path:
        """Where the image is or, if it is missing, should be."""
        return self._images.get(image_id, self.root / "JPEGImages" / f"{image_id}.jpg")

    def read(self, ids: Iterable[str]) -> list[AnnotatedImage]:
        """Annotations that are missing or broken are named together."""
        images, broken = [], []
        for image_id in tqdm(ids, "Reading annotations", leave=False, disable=None):
            try:
                images.append(self._read_one(image_id))
            except InputError as error:
                broken.append(error)
        if broken:
            raise InputError(
                f"Annotations that cannot be read ({len(broken)}); mend them, or take their "
                f"images off the list:{listing(broken)}"
            )
        return images

    def class_names(self) -> list[str]:
        """The names under every list, sorted, so that all splits number them alike."""
        lists = voc_lists(self.root).values()
        listed = {self._id(entry) for file in lists for entry in read_list(file)}
        return class_names(self.read(sorted(listed & self._annotations.keys())))

    def _id(self, entry: str) -> str:
        name = entry.replace("\\", "/").removeprefix("JPEGImages/")
        has_suffix = name not in self._images and name.lower().endswith(IMAGE_SUFFIXES)
        return name.rpartition(".")[0] if has_suffix else name

    def _read_one(self, image_id: str) -> AnnotatedImage:
        file = self._annotations.get(image_id, self.root / "Annotations" / f"{image_id}.xml")
        return read_voc(file, image_id, self.image_path(image_id), one_based=self.one_based)


def voc_lists(root: Path) -> dict[str, Path]:
    """By name, in lower case."""
    return {x.stem.lower(): x for x in root.glob("ImageSets/Main/*.txt", case_sensitive=False)}


def read_voc(file: Path, image_id: str, image: Path, *, one_based: bool) -> AnnotatedImage:
    try:
        root = ElementTree.parse(file).getroot()
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from error
    except (ElementTree.ParseError, LookupError, ValueError) as error:
        raise InputError(f"{file} is not well-formed XML in UTF-8: {error}") from error
    if root.tag != "annotation":
        raise InputError(f"{file} starts with <{root.tag}>, not VOC's <annotation>")
    sides = (_text(root, f"size/{side}") or 0 for side in ("height", "width"))
    height, width = numbers(sides, f"{file}: <size>")
    boxes = tuple(_box(item, file, one_based) for item in root.findall("object"))
    return AnnotatedImage(image_id, image, boxes, (height, width))


def _box(item: ElementTree.Element, file: Path, one_based: bool) -> Box:
    name, difficult = _text(item, "name"), _text(item, "difficult").lower()
    if not name:
        raise InputError(f"{file} has an <object> without a <name>")
    if difficult not in _FLAGS:
        raise InputError(f"{file}: <difficult> must be 0 or 1, not '{difficult}'")
    corners = (_text(item, f"bndbox/{corner}") for corner in _CORNERS)
    x1, y1, x2, y2 = numbers(corners, f"{file}: a <bndbox>")
    # Equal ends are a stray click, not an object one pixel wide: that box stays sizeless.
    if one_based and x1 < x2 and y1 < y2:
        x1, y1 = x1 - 1, y1 - 1
    return Box((x1, y1, x2, y2), name, ignored=_FLAGS[difficult])


def _text(element: ElementTree.Element, path: str) -> str:
    return element.findtext(path, "").strip()


def _files_by_id(folder: Path, suffixes: Sequence[str]) -> dict[str, Path]:
    if not folder.is_dir():
        raise InputError(
            f"{folder} is missing: a VOC set is a folder that holds JPEGImages, Annotations and "
            "ImageSets/Main"
        )
    files: dict[str, Path] = {}
    for path in sorted(folder.rglob("*")):
        if path.suffix.lower() in suffixes:
            image_id = path.relative_to(folder).with_suffix("").as_posix()
            if files.setdefault(image_id, path) != path:
                raise InputError(f"{files[image_id]} and {path.name} share a name: remove one")
    return files

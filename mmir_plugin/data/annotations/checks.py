"""Holds annotations against their images and the model's classes, before training starts."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from PIL.JpegImagePlugin import JpegImageFile
from tqdm import tqdm

from mmir_plugin.data.annotations.records import AnnotatedImage, Box
from mmir_plugin.data.media.images import image_size, read_image
from mmir_plugin.errors import InputError, listing

logger = logging.getLogger(__name__)

_THREADS = 8
_EXAMPLES = 3
DONT_CARE = "dontcare"
"""In any letter case, the name that HIT-UAV and KITTI give to a region that was not labelled."""

Faults = defaultdict[str, list[str]]  # each kind of fault, with an image's name per occurrence


def check_images(images: Sequence[AnnotatedImage]) -> list[AnnotatedImage]:
    """The images with their true sizes, and their boxes inside them. Faults are logged.

    Every file is decoded, so that those that would stop training are named now, and together.
    """
    with ThreadPoolExecutor(_THREADS) as pool:
        results = pool.map(_true_size, images)
        sizes = list(tqdm(results, "Checking images", len(images), leave=False, disable=None))
    faults: Faults = defaultdict(list)
    checked, unusable = [], []
    for image, size in zip(images, sizes, strict=True):
        if isinstance(size, InputError):
            unusable.append(size)
        else:
            checked.append(_fitted(image, size, faults))
    if unusable:
        raise InputError(
            f"Images that cannot be used ({len(unusable)} of {len(images)}); restore them, or "
            f"take them out of the annotations:{listing(unusable)}"
        )
    for kind, names in faults.items():
        log_fault(kind, names)
    return checked


def check_classes(
    images: Sequence[AnnotatedImage], classes: Sequence[str], *, skip_unknown: bool
) -> list[AnnotatedImage]:
    """The images with boxes of `classes` only. Any other name is an error, unless skipped."""
    images = with_dont_care_ignored(images, classes)
    counts = Counter(box.name for image in images for box in image.boxes)
    example = {box.name: image.path.name for image in images for box in image.boxes}
    unknown = [
        f"'{name}': {count} boxes, as in {example[name]}"
        for name, count in counts.items()
        if name not in classes
    ]
    if unknown and not skip_unknown:
        raise InputError(
            f"The annotations hold classes that are not among {tuple(classes)}. Correct them, add "
            "them to the dataset's metainfo=dict(classes=...), or set skip_unknown_classes=True "
            f"to treat them as background:{listing(unknown)}"
        )
    if unknown:
        logger.warning("Classes treated as background (%d):%s", len(unknown), listing(unknown))
    if counts:
        log_fault("Classes with no boxes", [name for name in classes if name not in counts])
    return [
        replace(image, boxes=tuple(box for box in image.boxes if box.name in classes))
        for image in images
    ]


def class_names(images: Sequence[AnnotatedImage]) -> list[str]:
    """The names in use, sorted."""
    names = {box.name for image in images for box in image.boxes}
    return sorted(name for name in names if name.lower() != DONT_CARE)


def with_dont_care_ignored(
    images: Sequence[AnnotatedImage], classes: Sequence[str]
) -> list[AnnotatedImage]:
    """Each `DontCare` box as an ignored box of every class, unless it is one of `classes`."""

    def meant(box: Box) -> list[Box]:
        if box.name in classes or box.name.lower() != DONT_CARE:
            return [box]
        return [Box(box.corners, name, ignored=True) for name in classes]

    return [
        replace(image, boxes=tuple(one for box in image.boxes for one in meant(box)))
        for image in images
    ]


def log_fault(kind: str, names: Sequence[str]) -> None:
    """One line with the count and the first few names, unless there are none."""
    if names:
        distinct = list(dict.fromkeys(names))
        shown = ", ".join(distinct[:_EXAMPLES]) + (", ..." if len(distinct) > _EXAMPLES else "")
        logger.warning("%s: %d (%s)", kind, len(names), shown)


def _true_size(image: AnnotatedImage) -> tuple[int, int] | InputError:
    try:
        height, width = _decoded_size(image.path)
    except InputError as error:
        return error
    if height != width and image.size == (width, height):
        return InputError(
            f"{image.path} is {width}x{height} when upright, but was annotated as {height}x{width}."
            " If the labelling tool ignored its EXIF orientation, remove that tag from the file"
        )
    return height, width


def _decoded_size(path: Path) -> tuple[int, int]:
    size = image_size(path)
    # A JPEG decoded at an eighth of its size is still read to its end, in less than half the time.
    # Other formats and faulty files go to the full reader, which names any fault.
    with suppress(Exception), JpegImageFile(path) as jpeg:
        jpeg.draft("L", (1, 1))
        jpeg.load()
        return size
    height, width = read_image(path).shape[:2]
    return height, width


def _fitted(image: AnnotatedImage, size: tuple[int, int], faults: Faults) -> AnnotatedImage:
    if image.size is not None and 0 in image.size:
        faults["Stated sizes of 0, replaced by the image's"].append(image.path.name)
    elif image.size not in (None, size):
        faults["Stated sizes that are not the image's; boxes not rescaled"].append(image.path.name)
    boxes = tuple(_boxes_inside(image, size, faults))
    if not boxes:
        faults["Images without boxes, kept"].append(image.path.name)
    return replace(image, boxes=boxes, size=size)


def _boxes_inside(image: AnnotatedImage, size: tuple[int, int], faults: Faults) -> Iterator[Box]:
    (height, width), name = size, image.path.name
    ignored = set()  # a DontCare region comes once for each class
    for box in image.boxes:
        x1, y1, x2, y2 = box.corners
        inside = max(x1, 0.0), max(y1, 0.0), min(x2, float(width)), min(y2, float(height))
        if x2 <= x1 or y2 <= y1:
            faults["Boxes of no size, dropped"].append(name)
        elif inside[2] <= inside[0] or inside[3] <= inside[1]:
            faults["Boxes outside their image, dropped"].append(name)
        else:
            if inside != box.corners:
                faults["Boxes over their image's edge, clipped"].append(name)
            if box.ignored and box.corners not in ignored:
                ignored.add(box.corners)
                faults["Boxes marked invalid, crowd or difficult, ignored"].append(name)
            yield Box(inside, box.name, box.ignored)

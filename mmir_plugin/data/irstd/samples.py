"""Pairs each frame of a split with its label: a mask, or boxes and points."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy import ndimage

from mmir_plugin.data.annotations.checks import DONT_CARE
from mmir_plugin.data.annotations.exports import read_export
from mmir_plugin.data.annotations.records import AnnotatedImage, Box
from mmir_plugin.data.irstd.layouts import Files, find_files
from mmir_plugin.data.irstd.masks import read_mask
from mmir_plugin.data.media.images import image_size
from mmir_plugin.data.splits import Pool, choose
from mmir_plugin.data.splits.parts import part_named
from mmir_plugin.errors import InputError, listing

logger = logging.getLogger(__name__)

TARGET = "target"


@dataclass(frozen=True)
class Sample:
    """A frame and its label. With neither a mask nor marks, it has no target.

    Attributes:
        marks: Boxes, points and polygons of any class, where there is no mask.
        stated_size: The height and width that those were drawn on, if their file says.
    """

    id: str
    image: Path
    mask: Path | None
    marks: tuple[Box, ...] | None = None
    stated_size: tuple[float, float] | None = None

    @property
    def is_outlined(self) -> bool:
        """Whether its label says which pixels are targets."""
        return all(mark.polygon and not mark.ignored for mark in self.marks or ())


class Split(NamedTuple):
    samples: list[Sample]
    format: str
    parts: dict[str, int]


def find_samples(root: str | Path, split: str | Path, **options: Any) -> list[Sample]:
    """The samples of one split. The options are those of `find_split`."""
    return find_split(root, split, **options).samples


def find_split(
    root: str | Path, split: str | Path | None, *, missing_masks: str = "error", **options: Any
) -> Split:
    """The other options are those of `splits.choose`.

    Args:
        missing_masks: 'error', or 'empty' to take an image without a label as having no target.
    """
    if missing_masks not in ("error", "empty"):
        raise InputError(f"missing_masks must be 'error' or 'empty', not {missing_masks!r}")
    root = Path(root).expanduser()
    files, marked, pool, format = _survey(root, as_empty=missing_masks == "empty")
    keys, parts = choose(pool, split, **options)

    missing = [f"image of {key}" for key in keys if key not in files.images]
    unlabelled = [x for x in keys if x in files.images and x not in files.masks and x not in marked]
    advice = "Add them, or take them off the list"
    if unlabelled and missing_masks == "error":
        missing += [f"mask of {files.images[key]}" for key in unlabelled]
        advice += "; if frames without a mask have no target, set missing_masks='empty'"
    if missing:
        raise InputError(f"Files missing from {root} ({len(missing)}). {advice}:{listing(missing)}")
    if unlabelled:
        message = "%d of %d images have no mask, and count as having no target"
        logger.warning(message, len(unlabelled), len(keys))

    # A part's own folder is left out of its ids, as it is from predictions made on that folder.
    top, *others = {key.rpartition("/")[0].partition("/")[0] for key in keys}
    in_one_part = not others and part_named(top)
    samples = []
    for key in keys:
        name = key.partition("/")[2] if in_one_part else key
        sample = Sample(name, files.images[key], files.masks.get(key))
        if key in marked and not sample.mask:
            sample = replace(sample, marks=_targets(marked[key]), stated_size=marked[key].size)
        samples.append(sample)
    if points := _as_points(samples):
        samples, format = points, format.replace("masks", "one-pixel marks")
    return Split(samples, format, {part: len(members) for part, members in parts.items()})


def _survey(root: Path, *, as_empty: bool) -> tuple[Files, dict[str, AnnotatedImage], Pool, str]:
    """Masks come first: NUAA-SIRST, for one, has boxes too."""
    try:
        files = find_files(root)
    except InputError:
        if not (root.is_dir() and (export := read_export(root))):
            raise
        files = Files({}, {})
    else:
        export = None if files.images.keys() <= files.masks.keys() else read_export(root)
    masks = {files.images[key]: mask for key, mask in files.masks.items() if key in files.images}
    if not export:
        return files, {}, Pool(root, files.images.keys()), "masks"

    # Among masks, a frame with no label at all may have been forgotten.
    marked = (
        export.images
        if masks
        else export.with_unlabelled(as_empty=as_empty or export.absent_is_empty)
    )
    images = {key: image.path for key, image in marked.items()}
    known = set(files.images.values()) if masks else ()
    images |= {key: path for key, path in export.unlabelled.items() if path in known}
    files = Files(images, {key: masks[path] for key, path in images.items() if path in masks})
    return files, marked, export.pool(images), "masks and " * bool(masks) + export.format


def _targets(image: AnnotatedImage) -> tuple[Box, ...]:
    return tuple(replace(x, ignored=x.ignored or x.name.lower() == DONT_CARE) for x in image.boxes)


def _as_points(samples: Sequence[Sample]) -> list[Sample] | None:
    """If every mark of every mask is a lone pixel, those are clicks, and no outlines."""
    points: dict[Path, tuple[Box, ...]] = {}
    with suppress(InputError):  # checking the files will name them all
        for sample in filter(lambda sample: sample.mask, samples):
            mask = read_mask(sample.mask or "")
            if ndimage.label(mask, np.ones((3, 3)))[1] < mask.sum():
                return None
            places = ((np.argwhere(mask) + 0.5) * image_size(sample.image) / mask.shape)[:, ::-1]
            points[sample.image] = tuple(Box.around(place, TARGET) for place in places.tolist())
        if any(points.values()):
            return [
                replace(x, mask=None, marks=points[x.image]) if x.image in points else x
                for x in samples
            ]
    return None

"""Reads a split's labels before any work is done on them, and names what is wrong."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from scipy import ndimage
from tqdm import tqdm

from mmir_plugin.data.annotations.records import Box
from mmir_plugin.data.irstd.masks import read_label
from mmir_plugin.data.irstd.samples import TARGET, Sample
from mmir_plugin.data.media.images import read_image
from mmir_plugin.errors import InputError, listing

logger = logging.getLogger(__name__)

_THREADS = 8  # each holds a decoded frame
_MOST_FAINT = 0.1  # of the masks with targets. The published sets have up to 2%.
_UNUSABLE = "Files that cannot be used; replace them, or take them off the list"
_OTHER_SIZE = "Masks of another size than their image, which will be resized"
_FAINT = "Masks with marks too dark to tell whether they are targets"
_TARGETS = "Masks with targets"


def check_samples(samples: Sequence[Sample], *, for_training: bool = False) -> list[Box]:
    """Decodes every file, so that broken ones are named together. Returns the targets."""
    findings, targets = defaultdict(list), []
    with ThreadPoolExecutor(_THREADS) as pool:
        results = pool.map(_inspect, samples)
        for found, own in tqdm(results, "Checking files", len(samples), leave=False, disable=None):
            targets += own
            for kind, detail in found:
                findings[kind].append(detail)
    if resized := findings[_OTHER_SIZE]:
        logger.warning("%s (%d):%s", _OTHER_SIZE, len(resized), listing(resized))
    if unusable := findings[_UNUSABLE]:
        raise InputError(f"{_UNUSABLE} ({len(unusable)}):{listing(unusable)}")
    check_faint(findings[_FAINT], len(findings[_TARGETS]))
    if for_training and not targets:
        raise InputError(
            f"None of the {len(samples)} training frames has a target, so there is nothing to "
            "learn. Check that the labels are there. A mask has white targets on black."
        )
    return targets


def check_marks(sample: Sample, size: tuple[int, ...]) -> None:
    """Marks that were made on another picture would teach, or be scored at, the wrong places."""
    height, width = size
    if sample.stated_size and all(sample.stated_size) and sample.stated_size != size:
        stated = "{1:g}x{0:g}".format(*sample.stated_size)
        raise InputError(f"{sample.image} is {width}x{height}, but was labelled at {stated}")
    for x1, y1, x2, y2 in (mark.corners for mark in sample.marks or ()):
        if x2 < max(x1, 0) or y2 < max(y1, 0) or x1 > width or y1 > height:
            raise InputError(f"{sample.image} has no place for its mark {(x1, y1, x2, y2)}")


def check_faint(faint: Sequence[str | Path | None], with_targets: int) -> None:
    """A few such marks are specks. Many are a second class, or dark targets that were blurred."""
    if len(faint) > _MOST_FAINT * with_targets:
        raise InputError(
            f"{_FAINT} ({len(faint)}). Save them as PNG, with white targets on 0:{listing(faint)}"
        )
    if faint:
        logger.warning("%s, which are left out (%d):%s", _FAINT, len(faint), listing(faint, 3))


def _inspect(sample: Sample) -> tuple[list[tuple[str, str]], list[Box]]:
    """What there is to say of a sample, as (kind, detail) pairs, and its targets."""
    found = []
    try:
        size = read_image(sample.image).shape[:2]
        check_marks(sample, size)
    except InputError as error:
        found.append((_UNUSABLE, str(error)))
    if sample.mask is None:
        return found, [mark for mark in sample.marks or () if not mark.ignored]
    try:
        targets, faint = read_label(sample.mask)
    except InputError as error:
        found.append((_UNUSABLE, str(error)))
    if found:
        return found, []

    if targets.shape != size:
        sizes = f"{targets.shape[1]}x{targets.shape[0]}, image {size[1]}x{size[0]}"
        found.append((_OTHER_SIZE, f"{sample.mask} ({sizes})"))
    kinds = {_TARGETS: targets.any(), _FAINT: faint}
    spans = ndimage.find_objects(ndimage.label(targets, np.ones((3, 3)))[0])
    boxes = [Box((x.start, y.start, x.stop, y.stop), TARGET) for y, x in spans]
    return found + [(kind, str(sample.mask)) for kind in kinds if kinds[kind]], boxes

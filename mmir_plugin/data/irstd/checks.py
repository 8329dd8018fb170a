"""Reads a split's labels before any work is done on them, and names what is wrong."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

from tqdm import tqdm

from mmir_plugin.data.irstd.masks import read_label
from mmir_plugin.data.media.images import read_image
from mmir_plugin.errors import InputError, listing

if TYPE_CHECKING:
    from mmir_plugin.data.irstd import Sample

logger = logging.getLogger(__name__)

_THREADS = 8  # each holds a decoded frame
_MOST_FAINT = 0.1  # of the masks with targets. The published sets have up to 2%.
_UNUSABLE = "Files that cannot be used; replace them, or take them off the list"
_OTHER_SIZE = "Masks of another size than their image, which will be resized"
_FAINT = "Masks with marks too dark to tell whether they are targets"
_TARGETS = "Masks with targets"


def check_samples(samples: Sequence[Sample], *, for_training: bool = False) -> None:
    """Decodes every file, so that broken ones are named together."""
    findings = defaultdict(list)
    with ThreadPoolExecutor(_THREADS) as pool:
        results = pool.map(_inspect, samples)
        for found in tqdm(results, "Checking files", len(samples), leave=False, disable=None):
            for kind, detail in found:
                findings[kind].append(detail)
    if resized := findings[_OTHER_SIZE]:
        logger.warning("%s (%d):%s", _OTHER_SIZE, len(resized), listing(resized))
    if unusable := findings[_UNUSABLE]:
        raise InputError(f"{_UNUSABLE} ({len(unusable)}):{listing(unusable)}")
    check_faint(findings[_FAINT], len(findings[_TARGETS]))
    if for_training and not findings[_TARGETS]:
        raise InputError(
            f"None of the {len(samples)} training frames has a target, so there is nothing to "
            "learn. Check that the masks are there, and mark their targets in white on black."
        )


def check_faint(faint: Sequence[str | Path | None], with_targets: int) -> None:
    """A few such marks are specks. Many are a second class, or dark targets that were blurred."""
    if len(faint) > _MOST_FAINT * with_targets:
        raise InputError(
            f"{_FAINT} ({len(faint)}). Save them as PNG, with white targets on 0:{listing(faint)}"
        )
    if faint:
        logger.warning("%s, which are left out (%d):%s", _FAINT, len(faint), listing(faint, 3))


def _inspect(sample: Sample) -> list[tuple[str, str]]:
    """What there is to say of a sample, as (kind, detail) pairs."""
    found = []
    try:
        size = read_image(sample.image).shape[:2]
    except InputError as error:
        found.append((_UNUSABLE, str(error)))
    if sample.mask is None:
        return found
    try:
        targets, faint = read_label(sample.mask)
    except InputError as error:
        found.append((_UNUSABLE, str(error)))
    if found:
        return found

    if targets.shape != size:
        sizes = f"{targets.shape[1]}x{targets.shape[0]}, image {size[1]}x{size[0]}"
        found.append((_OTHER_SIZE, f"{sample.mask} ({sizes})"))
    kinds = {_TARGETS: targets.any(), _FAINT: faint}
    return found + [(kind, str(sample.mask)) for kind in kinds if kinds[kind]]

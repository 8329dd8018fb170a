"""An infrared data set's samples, from any published layout or a user's own folders."""

import logging
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from tqdm import tqdm

from mmir_plugin.data.irstd.layouts import find_files, index_images
from mmir_plugin.data.irstd.masks import above_half, read_marks
from mmir_plugin.data.irstd.splits import find_parts, select
from mmir_plugin.data.media.images import read_image
from mmir_plugin.errors import InputError, listing

__all__ = ["Sample", "check_samples", "find_samples", "index_images"]

logger = logging.getLogger(__name__)

_CHECK_THREADS = 8  # each holds a decoded frame
_UNREADABLE = "Files that cannot be read; replace them, or take them off the list"
_OTHER_SIZE = "Masks of another size than their image, which will be resized"
_FAINT = "Masks with marks but nothing above half, which count as having no target"
_INVERTED = "Masks that are mostly target (targets must be bright, on black)"


@dataclass(frozen=True)
class Sample:
    """A frame and its label. Without a mask, the frame has no target."""

    id: str
    image: Path
    mask: Path | None


def find_samples(
    root: str | Path,
    split: str | Path,
    *,
    lists: str | None = None,
    val_share: float = 0.0,
    missing_masks: str = "error",
    spare_dir: str | Path | None = None,
) -> list[Sample]:
    """The samples of one split.

    Args:
        root: The data set's folder.
        split: 'train', 'val', 'test', or a list file, sought in the root and then from here.
        lists: The sub-folder to take the lists from, if the root has it.
        val_share: The share of the training list that becomes 'val' instead of 'train'.
        missing_masks: 'error', or 'empty' to take an image without a mask as having no target.
        spare_dir: Where to save the lists made for a root that has none and is read-only.
    """
    if missing_masks not in ("error", "empty"):
        raise InputError(f"missing_masks must be 'error' or 'empty', not {missing_masks!r}")
    root = Path(root).expanduser()
    files = find_files(root)
    if split in ("train", "val", "test"):
        parts = find_parts(root, files, lists, Path(spare_dir) if spare_dir else None)
        keys = select(parts, str(split), val_share)
    else:
        keys = files.listed(_list_file(root, split))
    if not keys:
        raise InputError(f"The split '{split}' of {root} is empty: list at least one image")

    missing = [f"image of {key}" for key in keys if key not in files.images]
    unlabelled = [key for key in keys if key in files.images and key not in files.masks]
    advice = "Add them, or take them off the list"
    if unlabelled and missing_masks == "error":
        missing += [f"mask of {files.images[key]}" for key in unlabelled]
        advice += "; if frames without a mask have no target, set missing_masks='empty'"
    if missing:
        raise InputError(f"Files missing from {root} ({len(missing)}). {advice}:{listing(missing)}")
    if unlabelled:
        logger.warning(
            "%d of %d images have no mask, and count as having no target",
            len(unlabelled),
            len(keys),
        )

    # A part's own folder is left out of its ids, as it is from predictions made on that folder.
    in_one_part = any(set(keys) <= set(part) for part in files.by_folder().values())
    return [
        Sample(
            key.partition("/")[2] if in_one_part else key, files.images[key], files.masks.get(key)
        )
        for key in keys
    ]


def check_samples(samples: Sequence[Sample]) -> None:
    """Decodes every file, so that broken ones are named together and before training starts."""
    findings = defaultdict(list)
    with ThreadPoolExecutor(_CHECK_THREADS) as pool:
        results = pool.map(_inspect, samples)
        for found in tqdm(results, "Checking files", len(samples), leave=False, disable=None):
            for kind, detail in found:
                findings[kind].append(detail)
    unreadable = findings.pop(_UNREADABLE, [])
    for kind, details in findings.items():
        logger.warning("%s (%d):%s", kind, len(details), listing(details))
    if unreadable:
        raise InputError(f"{_UNREADABLE} ({len(unreadable)}):{listing(unreadable)}")


def _list_file(root: Path, split: str | Path) -> Path:
    for path in (root / split, Path(split).expanduser()):
        if path.is_file():
            return path
    raise InputError(
        f"The split '{split}' is not train, val or test, nor a list file in {root} or {Path.cwd()}"
    )


def _inspect(sample: Sample) -> list[tuple[str, str]]:
    """What is wrong with a sample, as (kind, detail) pairs."""
    found = []
    size = marks = None
    try:
        size = read_image(sample.image).shape[:2]
    except InputError as error:
        found.append((_UNREADABLE, str(error)))
    try:
        marks = read_marks(sample.mask) if sample.mask else None
    except InputError as error:
        found.append((_UNREADABLE, str(error)))
    if size is None or marks is None:
        return found

    if marks.shape != size:
        sizes = f"{marks.shape[1]}x{marks.shape[0]}, image {size[1]}x{size[0]}"
        found.append((_OTHER_SIZE, f"{sample.mask} ({sizes})"))
    target_share = above_half(marks).mean()
    if target_share == 0 and marks.any():
        found.append((_FAINT, str(sample.mask)))
    elif target_share > 0.5:
        found.append((_INVERTED, str(sample.mask)))
    return found

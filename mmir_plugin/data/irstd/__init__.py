"""An infrared data set's samples, from any published layout or a user's own folders."""

import logging
from dataclasses import dataclass
from pathlib import Path

from mmir_plugin.data.irstd.checks import check_samples
from mmir_plugin.data.irstd.layouts import find_files, index_images
from mmir_plugin.data.irstd.parts import part_named
from mmir_plugin.data.irstd.splits import find_parts, select, split_and_save
from mmir_plugin.errors import InputError, listing

__all__ = ["Sample", "check_samples", "find_samples", "index_images"]

logger = logging.getLogger(__name__)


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
    may_split: bool = True,
) -> list[Sample]:
    """The samples of one split.

    Args:
        root: The data set's folder.
        split: 'train', 'val', 'test', or a list file, sought in the root and then from here.
        lists: The sub-folder to take the lists from.
        val_share: The share of the training list that becomes 'val' instead of 'train'.
        missing_masks: 'error', or 'empty' to take an image without a mask as having no target.
        spare_dir: Where to save the lists made for a root that has none and is read-only.
        may_split: Whether asking for training images may split a set that has no lists. Until
            it is split, all of it is for testing.
    """
    if missing_masks not in ("error", "empty"):
        raise InputError(f"missing_masks must be 'error' or 'empty', not {missing_masks!r}")
    root = Path(root).expanduser()
    files = find_files(root)
    if split in ("train", "val", "test"):
        spare = Path(spare_dir) if spare_dir else None
        parts = find_parts(root, files, lists, spare)
        if not parts and may_split and split != "test":
            parts = split_and_save(root, files, spare)
        keys = select(parts, str(split), val_share) if parts else list(files.images)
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
    top, *others = {key.rpartition("/")[0].partition("/")[0] for key in keys}
    in_one_part = not others and part_named(top)
    return [
        Sample(
            key.partition("/")[2] if in_one_part else key, files.images[key], files.masks.get(key)
        )
        for key in keys
    ]


def _list_file(root: Path, split: str | Path) -> Path:
    for path in (root / split, Path(split).expanduser()):
        if path.is_file():
            return path
    raise InputError(
        f"The split '{split}' is not train, val or test, nor a list file in {root} or {Path.cwd()}"
    )

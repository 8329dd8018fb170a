"""Decides which images are for training, validation and testing."""

import logging
from hashlib import sha256
from pathlib import Path

import platformdirs

from mmir_plugin.data.irstd.layouts import Files, find_lists
from mmir_plugin.data.irstd.parts import by_folder, require_clear_folders, require_fit_for_training
from mmir_plugin.data.lists import hold_out, write_list
from mmir_plugin.errors import InputError, listing

logger = logging.getLogger(__name__)

TEST_SHARE = 0.2
_OPEN_LIST_HEADER = "# While this line stays, training takes every image not in test.txt."

Parts = dict[str, list[str]]


def find_parts(root: Path, files: Files, lists: str | None, spare_dir: Path | None) -> Parts:
    """The keys of each part that the data set defines, or that an earlier training run did."""
    paths, folders = find_lists(root, lists), by_folder(files.images)
    for spare in _spare_folders(root, spare_dir):
        paths = paths or (find_lists(spare) if spare.is_dir() else {})
    # Release 0.2.0 saved a split of its own over folders whose names it did not know.
    if not paths or (folders and any(map(_is_open, paths.values()))):
        require_clear_folders(files.images)
        parts = folders
    else:
        parts = {part: files.listed(path) for part, path in paths.items() if not _is_open(path)}
    if "val" in parts and "test" not in parts:  # as in mmseg's layouts
        parts["test"] = parts.pop("val")
    if "test" in parts and not parts.keys() & {"train", "trainval"}:
        held = (*parts.values(), folders.get("val", ()), folders.get("test", ()))
        taken = {key for keys in held for key in keys}
        parts["train"] = [key for key in files.images if key not in taken]
        require_fit_for_training(parts["train"])
    return parts


def select(parts: Parts, split: str, val_share: float) -> list[str]:
    """The keys of 'train', 'val' or 'test'."""
    if split == "test":
        return _part(parts, "test")
    training = _training(parts)
    if val_share:
        kept, held = hold_out(training, val_share)
        return kept if split == "train" else held
    if split == "train":
        return training
    if "val" in parts and set(parts["val"]).isdisjoint([*training, *parts.get("test", [])]):
        return parts["val"]
    raise InputError(
        "The data set has no validation images apart from those for training and testing: "
        "set val_share (such as 0.1) to cut some from the training list"
    )


def _part(parts: Parts, name: str) -> list[str]:
    if name not in parts:
        raise InputError(
            f"The data set defines {', '.join(parts)} but not {name}: add a {name}.txt or a "
            f"{name}/ folder, or give a list file as the split"
        )
    return parts[name]


def _training(parts: Parts) -> list[str]:
    training = _part(parts, "trainval" if "trainval" in parts else "train")
    test = set(parts.get("test", []))
    if test and test == set(training):
        logger.warning("The training and test lists are the same: scores will show only the fit")
        return training
    if shared := [key for key in training if key in test]:
        logger.warning("Left out of training, being in the test list too:%s", listing(shared))
    return [key for key in training if key not in test]


def _is_open(path: Path) -> bool:
    """Whether this is a training list saved here, which is a record and limits nothing."""
    return _OPEN_LIST_HEADER.encode() in path.read_bytes()


def _spare_folders(root: Path, spare_dir: Path | None) -> list[Path]:
    """For a read-only root. The last is where any later command will look."""
    real = root.resolve()
    own = platformdirs.user_state_path("mmir") / "lists" / sha256(bytes(real)).hexdigest()[:16]
    return [spare_dir / f"lists_{real.name}", own] if spare_dir else [own]


def split_and_save(root: Path, files: Files, spare_dir: Path | None) -> Parts:
    """Holds out a test share of a set that has none, for good."""
    train, test = hold_out(files.images, TEST_SHARE)
    for folder in (root, *_spare_folders(root, spare_dir)):
        try:
            folder.mkdir(parents=True, exist_ok=True)
            # In this order: a process that finds only test.txt arrives at the same split.
            write_list(folder / "test.txt", test)
            write_list(folder / "train.txt", [_OPEN_LIST_HEADER, *train])
        except OSError as error:
            logger.warning("The lists cannot be saved in %s: %s", folder, error.strerror)
        else:
            logger.warning(
                "No lists found: held out %d of %d images for testing, and saved the lists in %s",
                len(test),
                len(files.images),
                folder,
            )
            if folder == root:
                break
    return {"train": train, "test": test}

"""Decides which images are for training, validation and testing."""

import logging
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path

import platformdirs

from mmir_plugin.data.lists import hold_out, write_list
from mmir_plugin.data.splits.list_files import find_lists, listed, media_stems
from mmir_plugin.data.splits.parts import by_folder, require_clear_folders, require_fit_for_training
from mmir_plugin.errors import InputError, listing

logger = logging.getLogger(__name__)

TEST_SHARE = 0.2
_OPEN_LIST_HEADER = "# While this line stays, training takes every image not in test.txt."

Parts = dict[str, list[str]]


@dataclass(frozen=True)
class Pool:
    """All of a data set's images, by key.

    Attributes:
        stated: The parts that its label files state.
        clips: The video that an image is a frame of. No share cuts through a video.
    """

    root: Path
    keys: Collection[str]
    stated: Parts = field(default_factory=dict)
    clips: Mapping[str, str] = field(default_factory=dict)


def choose(
    pool: Pool,
    split: str | Path | None,
    *,
    lists: str | None = None,
    val_share: float = 0.0,
    spare_dir: str | Path | None = None,
    may_split: bool = True,
) -> tuple[list[str], Parts]:
    """The keys of one split, and all the parts that the set has.

    Args:
        split: 'train', 'val', 'test', or a list file, sought in the root and then from here.
            `None` takes every image.
        lists: The sub-folder to take the lists from.
        val_share: The share of the training list that becomes 'val' instead of 'train'.
        spare_dir: Where to save the lists made for a root that has none and is read-only.
        may_split: Whether asking for training images may split a set that has no test part. Until
            it is split, all of it is for testing.
    """
    parts: Parts = {}
    if split is None:
        keys = list(pool.keys)
    elif split in ("train", "val", "test"):
        spare = Path(spare_dir) if spare_dir else None
        parts = _find_parts(pool, lists, spare)
        if "test" not in parts and may_split and split != "test":
            parts = _split_and_save(pool, parts, spare)
        if "test" not in parts and pool.stated:  # a tool calls all of an unsplit set 'train'
            parts = {}
        keys = _select(pool, parts, str(split), val_share) if parts else list(pool.keys)
    else:
        keys = _listed(pool, _list_file(pool.root, split))
    if not keys:
        raise InputError(f"The split '{split}' of {pool.root} is empty: list at least one image")
    return keys, parts


def _listed(pool: Pool, path: Path) -> list[str]:
    """A list may name a whole video."""
    frames = defaultdict(list)
    for key, clip in pool.clips.items():
        frames[clip].append(key)
    names = listed(pool.keys, path)
    return [key for x in names for key in frames.get(x) or frames.get(x.rpartition(".")[0], [x])]


def _list_file(root: Path, split: str | Path) -> Path:
    for path in (root / split, Path(split).expanduser()):
        if path.is_file():
            return path
    raise InputError(
        f"The split '{split}' is not train, val or test, nor a list file in {root} or {Path.cwd()}"
    )


def _find_parts(pool: Pool, lists: str | None, spare_dir: Path | None) -> Parts:
    """The keys of each part that the data set defines, or that an earlier training run did."""
    held_out = not lists and pool.stated.keys() & {"val", "test"}
    paths, folders = {} if held_out else find_lists(pool.root, lists), by_folder(pool.keys)
    for spare in [] if held_out else _spare_folders(pool.root, spare_dir):
        if spare.is_dir() and not paths.keys() & {"val", "test"}:
            paths = find_lists(spare) | paths
    # Release 0.2.0 saved a split of its own over folders whose names it did not know.
    if not pool.stated and (not paths or (folders and any(map(_is_open, paths.values())))):
        require_clear_folders(pool.keys)
        parts = folders
    else:
        parts = pool.stated | {
            x: _listed(pool, path) for x, path in paths.items() if not _is_open(path)
        }
    if "val" in parts and "test" not in parts:  # as in mmseg's layouts
        parts["test"] = parts.pop("val")
    if "test" in parts and not parts.keys() & {"train", "trainval"}:
        held = (*parts.values(), folders.get("val", ()), folders.get("test", ()))
        taken = {key for keys in held for key in keys}
        parts["train"] = [key for key in pool.keys if key not in taken]
        require_fit_for_training(parts["train"])
    return parts


def _select(pool: Pool, parts: Parts, split: str, val_share: float) -> list[str]:
    """The keys of 'train', 'val' or 'test'."""
    if split == "test":
        return _part(parts, "test")
    training = _training(parts)
    if val_share:
        kept, held = hold_out(training, val_share, pool.clips)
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
    return apart_from(training, set(parts.get("test", [])))


def apart_from(training: list[str], test: set[str]) -> list[str]:
    if test and test == set(training):
        logger.warning("The training and test lists are the same: scores will show only the fit")
        return training
    if shared := [key for key in training if key in test]:
        logger.warning("Left out of training, being in the test list too:%s", listing(shared, 5))
    return [key for key in training if key not in test]


def _is_open(path: Path) -> bool:
    """Whether this is a training list saved here, which is a record and limits nothing."""
    return _OPEN_LIST_HEADER.encode() in path.read_bytes()


def _spare_folders(root: Path, spare_dir: Path | None) -> list[Path]:
    """For a read-only root. The last is where any later command will look."""
    real = root.resolve()
    own = platformdirs.user_state_path("mmir") / "lists" / sha256(bytes(real)).hexdigest()[:16]
    return [spare_dir / f"lists_{real.name}", own] if spare_dir else [own]


def _split_and_save(pool: Pool, parts: Parts, spare_dir: Path | None) -> Parts:
    """Holds out a test share of a set that has none, for good."""
    root, keys = pool.root, parts.get("trainval") or parts.get("train") or pool.keys
    train, test = hold_out(keys, TEST_SHARE, pool.clips)
    # Beside an image or a video of its name, a list would replace its labels or pass for them.
    names = {*pool.keys, *pool.clips.values(), *media_stems(root.iterdir())}
    clashing = {"train", "test"} & {name.lower() for name in names}
    for folder in ([] if clashing else [root]) + _spare_folders(root, spare_dir):
        try:
            folder.mkdir(parents=True, exist_ok=True)
            # In this order: a process that finds only test.txt arrives at the same split.
            write_list(folder / "test.txt", test)
            if not parts:
                write_list(folder / "train.txt", [_OPEN_LIST_HEADER, *train])
        except OSError as error:
            logger.warning("The lists cannot be saved in %s: %s", folder, error.strerror)
        else:
            logger.warning(
                "No lists found: held out %d of %d images for testing, and saved the lists in %s",
                len(test),
                len(keys),
                folder,
            )
            if folder == root:
                break
    return {"train": train, "test": test}

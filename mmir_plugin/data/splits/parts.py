"""Tells from the names of folders and lists which part of a data set they hold."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import lru_cache

from mmir_plugin.errors import InputError, listing

PART_NAMES = {
    "trainval": r"train[-_]?val",
    "train": r"train(ing)?",
    "val": r"val(id(ation)?)?",
    "test": r"test(ing)?",
}
_PART_ENDING = r"([-_ ]?(set|data|\d+))?"
# The words of a name such as TrainImages, sirst_test or trainlist, which may stand for a part.
_WORDS = r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])"
_WORD_ENDING = r"(images?|imgs?|frames?|set|data|list|[ab])?"
_UNCLEAR_PART = r"tests|eval(uation)?|holdout|held"


def by_folder(keys: Iterable[str]) -> dict[str, list[str]]:
    """The keys that lie in a folder named after each part, at any depth."""
    parts = defaultdict(list)
    for key in keys:
        if part := _part_of(key):
            parts[part].append(key)
    return dict(parts)


def require_clear_folders(keys: Collection[str]) -> None:
    """Folders that look like splits must not be pooled, nor any image's part guessed."""
    unplaced = [key for key in keys if not _part_of(key)]
    _refuse_unclear(unplaced if len(unplaced) < len(keys) else _in_folders_like_parts(unplaced))


def part_named(name: str) -> str | None:
    names = PART_NAMES.items()
    return next((part for part, x in names if re.fullmatch(x + _PART_ENDING, name.lower())), None)


def require_fit_for_training(keys: Iterable[str]) -> None:
    """For images that would be trained on only because no list or folder claims them."""
    _refuse_unclear(_in_folders_like_parts(key for key in keys if not _part_of(key)))


def _part_of(key: str) -> str | None:
    return _part_of_folder(key.rpartition("/")[0])


@lru_cache
def _part_of_folder(folder: str) -> str | None:
    return next(filter(None, map(part_named, folder.split("/"))), None)


def parts_in(name: str) -> set[str]:
    """The parts that the words of a name speak of, with 'unclear' for one such as holdout."""
    joined = re.sub(r"(?i)(train)[-_ ]?(val)|(hold)[-_ ]?(out)", r"\1\2\3\4", name)
    words = [word.lower() for word in re.findall(_WORDS, joined)]
    words += re.findall("trainval|holdout", joined.lower())
    patterns = (PART_NAMES | {"unclear": _UNCLEAR_PART}).items()
    found = {
        part for part, x in patterns for word in words if re.fullmatch(f"({x}){_WORD_ENDING}", word)
    }
    return {"trainval"} if "trainval" in found else found


def _in_folders_like_parts(keys: Iterable[str]) -> list[str]:
    looks = lru_cache(parts_in)
    return [key for key in keys if looks(key.rpartition("/")[0])]


def _refuse_unclear(keys: list[str]) -> None:
    if places := {f"{key.rpartition('/')[0]}/" if "/" in key else key for key in keys}:
        raise InputError(
            "The images are in folders that look like splits, but it is not clear what these "
            "are for. Put them in train, val or test, or list the images in train.txt and "
            f"test.txt:{listing(sorted(places))}"
        )

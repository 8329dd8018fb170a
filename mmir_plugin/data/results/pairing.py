"""Pairs the files that a model ran on with a data set's images, by their paths."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import takewhile
from operator import eq
from pathlib import Path, PureWindowsPath
from typing import NamedTuple


class Pairing(NamedTuple):
    """By index: the source of each image that has one, and the images that several fit."""

    sources: dict[int, int]
    ambiguous: list[int]


def pair_by_name(sources: Sequence[str | Path], images: Sequence[str | Path]) -> Pairing:
    """A source and an image of one stem are a pair if each fits the other better than any rival."""
    # Either kind of slash divides folders, since results travel between machines.
    ours, theirs = (
        [PureWindowsPath(str(x).casefold()) for x in side] for side in (sources, images)
    )
    namesakes = defaultdict(list)
    for image, path in enumerate(theirs):
        namesakes[path.stem].append(image)
    suitors = defaultdict(list)
    for source, path in enumerate(ours):
        fits = [(_fit(path, theirs[image]), image) for image in namesakes.get(path.stem, ())]
        for fit, image in (best := _best(fits)):
            suitors[image].append((fit, (source, len(best))))

    pairing = Pairing({}, [])
    for image, fitting in suitors.items():
        (_, (source, choices)), *rivals = _best(fitting)
        if rivals or choices > 1:
            pairing.ambiguous.append(image)
        else:
            pairing.sources[image] = source
    return pairing


def _fit(source: PureWindowsPath, image: PureWindowsPath) -> tuple[bool, int, int]:
    """The same suffix, then the most folders in common, then the fewest of the image's left."""
    ours, theirs = source.parts[-2::-1], image.parts[-2::-1]
    shared = sum(takewhile(bool, map(eq, ours, theirs, strict=False)))
    return source.suffix == image.suffix, shared, shared - len(theirs)


def _best(fitted: Sequence[tuple]) -> list[tuple]:
    top = max((fit for fit, _ in fitted), default=None)
    return [item for item in fitted if item[0] == top]

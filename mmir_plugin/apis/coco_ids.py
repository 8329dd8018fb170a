"""Gives a run's images and classes the ids that they have in a user's COCO file."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import takewhile
from operator import eq
from pathlib import Path

from mmir_plugin.data.annotations.coco import read_coco
from mmir_plugin.data.annotations.records import AnnotatedImage
from mmir_plugin.data.frames import is_sequence
from mmir_plugin.errors import InputError, listing

logger = logging.getLogger(__name__)


class CocoIds:
    """
    Attributes:
        images: The id of each input that the annotations list.
        categories: The id and name there of each of the model's classes that they list.
    """

    def __init__(self, annotations: Path, sources: Iterable[Path], classes: Sequence[str]) -> None:
        images, category_ids = read_coco(annotations, Path())
        self.categories = _categories(classes, category_ids, annotations)
        self.images = _images(sources, images, annotations)


def _categories(
    classes: Sequence[str], ids: Mapping[str, int], annotations: Path
) -> dict[str, tuple[int, str]]:
    if len(classes) == len(ids) == 1:
        [(name, number)] = ids.items()
        return {classes[0]: (number, name)}
    known = {name.casefold(): (number, name) for name, number in ids.items()}
    matched = {name: known[name.casefold()] for name in classes if name.casefold() in known}
    if not matched:
        raise InputError(
            f"The model finds {list(classes)}, but the categories of {annotations} are "
            f"{list(ids)}: give them the model's names"
        )
    if unknown := [name for name in classes if name not in matched]:
        logger.warning("Classes that %s lacks, left out of COCO results: %s", annotations, unknown)
    return matched


def _images(
    sources: Iterable[Path], images: Sequence[AnnotatedImage], annotations: Path
) -> dict[Path, int | str]:
    """Pairs a source with an annotated image if each fits the other better than any namesake."""
    namesakes = defaultdict(list)
    for image in images:
        namesakes[image.path.name.casefold()].append(image)
    suitors, total = defaultdict(list), 0
    for source in sources:
        total += 1
        candidates = namesakes.get(source.name.casefold(), [])
        if candidates and not is_sequence(source):
            fits = [(_fit(source, image), image.id) for image in candidates]
            for image_id in (best := _best(fits)):
                suitors[image_id].append((max(fit for fit, _ in fits), (source, len(best))))

    paired = {}
    for image_id, fitting in suitors.items():
        (source, choices), *rivals = _best(fitting)
        if rivals or choices > 1:
            raise InputError(
                f"{annotations} and the inputs have several images named {source.name}. Give each "
                "file_name the folders that tell them apart, or predict one folder at a time."
            )
        paired[source] = image_id
    if not paired:
        raise InputError(
            f"No input is among the images of {annotations}. Check that both are of the same "
            f"split. It lists:{listing((image.path for image in images), 3)}"
        )
    if len(paired) < max(total, len(images)):
        logger.warning(
            "The COCO results cover only the %d images that are among both the %d inputs and "
            "the %d of %s",
            *(len(paired), total, len(images), annotations),
        )
    return paired


def _fit(source: Path, image: AnnotatedImage) -> tuple[int, int]:
    """How many parts the two paths share at their ends, and how few of the image's are left."""
    ours, theirs = (
        [part.casefold() for part in reversed(path.parts)]
        for path in (source.absolute(), image.path)
    )
    shared = sum(takewhile(bool, map(eq, ours, theirs, strict=False)))
    return shared, shared - len(theirs)


def _best(fitted: Sequence[tuple]) -> list:
    top = max(fit for fit, _ in fitted)
    return [item for fit, item in fitted if fit == top]

"""Gives a run's images and classes the ids that they have in a user's COCO file."""

import logging
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from mmir_plugin.data.annotations.coco import read_coco
from mmir_plugin.data.annotations.records import AnnotatedImage
from mmir_plugin.data.results.pairing import pair_by_name
from mmir_plugin.errors import InputError, listing
from mmir_plugin.inference.inputs import is_sequence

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
    given = list(sources)
    stills = [source for source in given if not is_sequence(source)]
    pairing = pair_by_name([path.absolute() for path in stills], [image.path for image in images])
    if pairing.ambiguous:
        name = images[pairing.ambiguous[0]].path.name
        raise InputError(
            f"{annotations} and the inputs have several images named {name}. Give each "
            "file_name the folders that tell them apart, or predict one folder at a time."
        )
    paired = {stills[source]: images[image].id for image, source in pairing.sources.items()}
    if not paired:
        raise InputError(
            f"No input is among the images of {annotations}. Check that both are of the same "
            f"split. It lists:{listing((image.path for image in images), 3)}"
        )
    if len(paired) < max(len(given), len(images)):
        logger.warning(
            "The COCO results cover only the %d images that are among both the %d inputs and "
            "the %d of %s",
            *(len(paired), len(given), len(images), annotations),
        )
    return paired

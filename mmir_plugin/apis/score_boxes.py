"""Scores any method's saved boxes against a COCO file or a data set."""

import logging
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from mmir_plugin.data.annotations.checks import (
    check_images,
    class_names,
    log_fault,
    with_dont_care_ignored,
)
from mmir_plugin.data.annotations.coco import coco_id
from mmir_plugin.data.annotations.formats import Source, read_labels
from mmir_plugin.data.annotations.records import AnnotatedImage
from mmir_plugin.data.results.boxes import Detection, read_results
from mmir_plugin.data.results.pairing import pair_by_name
from mmir_plugin.errors import InputError, listing
from mmir_plugin.metrics.boxes import ImageBoxes, areas
from mmir_plugin.metrics.detection import evaluate

logger = logging.getLogger(__name__)

Found = Mapping[str, list[Detection]]


def score_boxes(
    predictions: str | Path,
    annotations: str | Path,
    split: str = "test",
    *,
    partition: str = "published",
    one_based: bool = True,
    report: str | Path | None = None,
    overwrite: bool = False,
    image_dir: str | Path | None = None,
) -> dict[str, Any]:
    """The figures of `SFEDETRMetric`, and its curve under 'pr_curve'.

    Args:
        predictions: COCO results, or the `results.jsonl` of `mmir predict`.
        annotations: A COCO file, or the root of a data set in any format that is read.
        split: The list to score, in a root.
        partition: SCUT-HEAD's lists, 'published' or 'paper'.
        one_based: Whether a VOC set counts pixels from 1.
        report: A folder to write a report in.
        image_dir: Where a COCO file's images are, for the report's pictures.
    """
    if image_dir and not (Path(image_dir).is_dir() and Path(annotations).is_file()):
        raise InputError(f"--images {image_dir} must be the folder of a COCO file's images")
    images, boxes = paired_with_truth(predictions, annotations, split, partition, one_based)
    evaluation = evaluate(boxes)
    figures = {**evaluation.figures, "pr_curve": evaluation.curve}
    if report:
        from mmir_plugin.report.assess import assess_boxes
        from mmir_plugin.report.write import write_report

        paths = [Path(image_dir or "", image.path) for image in images]
        run = assess_boxes(evaluation, paths, on_disk=bool(image_dir) or Path(annotations).is_dir())
        figures["report"] = str(
            write_report(
                str(predictions), run, report, [predictions, annotations], overwrite=overwrite
            )
        )
    return figures


def paired_with_truth(
    predictions: str | Path, annotations: str | Path, split: str, partition: str, one_based: bool
) -> tuple[list[AnnotatedImage], list[ImageBoxes]]:
    """The split's images, and each one's detections beside its true boxes."""
    saved = read_results(Path(predictions))
    truth = read_labels(Source(Path(annotations), split, partition=partition, one_based=one_based))
    # A file of labels comes without its images.
    images = truth.images if Path(annotations).is_file() else check_images(truth.images)
    category_ids = truth.category_ids or {}
    found = (_by_file_name if saved.per_image else _by_id)(saved.images, images)
    classes = list(category_ids or class_names(images))
    images = with_dont_care_ignored(images, classes)
    labels = _labels({item.category for items in found for item in items}, classes, category_ids)
    return images, [
        _image_boxes(*pair, classes, labels) for pair in zip(images, found, strict=True)
    ]


def _by_id(saved: Found, images: Sequence[AnnotatedImage]) -> list[list[Detection]]:
    """An `image_id` may also be the image's file name, with or without its suffix."""
    owners: defaultdict[str, list[int]] = defaultdict(list)
    for index, image in enumerate(images):
        for alias in {image.path.name, str(coco_id(image.path.stem))}:
            owners[alias].append(index)
    owners.update({str(coco_id(image.id)): [index] for index, image in enumerate(images)})
    if unknown := [key for key in saved if len(owners[key]) != 1]:
        raise InputError(
            f"{len(unknown)} image_id values name no single image of the annotations. "
            f"Check that both are of the same split:{listing(unknown, 5)}"
        )
    found: list[list[Detection]] = [[] for _ in images]
    for key, detections in saved.items():
        found[owners[key][0]] += detections
    return found


def _by_file_name(saved: Found, images: Sequence[AnnotatedImage]) -> list[list[Detection]]:
    names = list(saved)
    sources, ambiguous = pair_by_name(names, [image.path for image in images])
    unclear, used = set(ambiguous), set(sources.values())
    if problems := [
        f"{image.path}: {'ambiguous file name' if index in unclear else 'no result'}"
        for index, image in enumerate(images)
        if index not in sources
    ]:
        raise InputError(
            f"{len(problems)} of {len(images)} images cannot be scored. Predict each of them once, "
            f"under its own name and folder:{listing(problems)}"
        )
    left_out = [name for index, name in enumerate(names) if index not in used]
    log_fault("Results for other images, left out", left_out)
    return [saved[names[sources[index]]] for index in range(len(images))]


def _labels(
    categories: set[int | str], classes: Sequence[str], category_ids: Mapping[str, int]
) -> dict[int | str, int]:
    """Each predicted category's index in `classes`, or -1, which no score counts."""
    known: dict[int | str, int] = {name: index for index, name in enumerate(classes)}
    known |= {number: classes.index(name) for name, number in category_ids.items()}
    if not category_ids and (numbered := [item for item in categories if isinstance(item, int)]):
        if len(numbered) > 1 or len(classes) > 1:
            raise InputError(
                "This data set names its classes and does not number them: "
                f"give each result a category_name from {classes}"
            )
        known[numbered[0]] = 0
    if unknown := sorted(categories - known.keys(), key=str):
        # Ids that are off by one would otherwise be scored as the wrong classes.
        if classes and (len(unknown) == len(categories) or isinstance(unknown[0], int)):
            raise InputError(
                f"The predicted categories {unknown} are not among the annotations' "
                f"{dict(category_ids) or classes}: give both the same ones"
            )
        logger.warning("Predicted classes that are not annotated, left out: %s", unknown)
    return {category: known.get(category, -1) for category in categories}


def _image_boxes(
    image: AnnotatedImage,
    found: Sequence[Detection],
    classes: Sequence[str],
    labels: Mapping[int | str, int],
) -> ImageBoxes:
    truth = np.array([box.corners for box in image.boxes], dtype=float).reshape(-1, 4)
    # A COCO file comes without its images, so its boxes are cut to the sizes that it states.
    if image.size and all(image.size):
        truth = truth.clip(0, image.size[::-1] * 2)
    sized = areas(truth) > 0
    return ImageBoxes(
        boxes=np.array([item.corners for item in found], dtype=float).reshape(-1, 4),
        scores=np.array([item.score for item in found], dtype=float),
        labels=np.array([labels[item.category] for item in found], dtype=int),
        true_boxes=truth[sized],
        true_labels=np.array([classes.index(box.name) for box in image.boxes], dtype=int)[sized],
        ignored=np.array([box.ignored for box in image.boxes], dtype=bool)[sized],
    )

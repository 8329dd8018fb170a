"""COCO's AP from faster-coco-eval, with no limit on the detections in an image."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from faster_coco_eval import COCO, COCOeval_faster

from mmir_plugin.metrics.boxes import ImageBoxes, areas, corners_to_sizes


def coco_figures(images: Sequence[ImageBoxes]) -> dict[str, float]:
    """AP, AP50, AP-s, APm and APl in percent; NaN for a size of which there is no true box.

    An ignored box is one of COCO's crowd regions. Sizes are the areas of the boxes.
    """
    classes = sorted({label for image in images for label in image.true_labels.tolist()})
    truth = [(image.true_boxes, image.true_labels, image.ignored.astype(int)) for image in images]
    found = [(image.boxes, image.labels, image.scores) for image in images]
    # IoU threshold x recall x class x size (all, small, medium, large); -1 where undefined
    precision = np.empty((1, 0, 0, 4))
    if classes:
        evaluator = COCOeval_faster(
            _dataset(truth, "iscrowd", classes),
            _dataset(found, "score", classes),
            "bbox",
            print_function=lambda *_: None,
        )
        # COCO's own limit of 100 would score 250 perfect boxes at 40.6.
        evaluator.params.maxDets = [max(1, *(len(image.boxes) for image in images))]
        evaluator.evaluate()
        evaluator.accumulate()
        precision = evaluator.eval["precision"][..., 0]
    return {
        "AP-s": _percent(precision[..., 1]),
        "AP": _percent(precision[..., 0]),
        "AP50": _percent(precision[0, ..., 0]),
        "APm": _percent(precision[..., 2]),
        "APl": _percent(precision[..., 3]),
    }


def _dataset(images: Sequence[Sequence[np.ndarray]], field: str, classes: Sequence[int]) -> COCO:
    """From each image's boxes, labels and values of `field`."""

    def annotations() -> Iterator[dict[str, Any]]:
        for image_id, (boxes, labels, values) in enumerate(images):
            sized = corners_to_sizes(boxes)
            columns = (column.tolist() for column in (sized, areas(boxes), labels, values))
            for box, area, label, value in zip(*columns, strict=True):
                yield dict(image_id=image_id, category_id=label, bbox=box, area=area) | {
                    field: value
                }

    return COCO(
        {
            "images": [{"id": image_id} for image_id in range(len(images))],
            "categories": [{"id": label} for label in classes],
            "annotations": [entry | {"id": i} for i, entry in enumerate(annotations(), start=1)],
        }
    )


def _percent(precision: np.ndarray) -> float:
    defined = precision[precision >= 0]
    return 100 * float(defined.mean()) if defined.size else math.nan

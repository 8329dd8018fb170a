"""The detection scores as mmdet evaluators."""

import logging
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmdet.registry import METRICS
from mmdet.structures.bbox import get_box_tensor
from mmengine.evaluator import BaseMetric

from mmir_plugin.data.files import to_json, written_whole
from mmir_plugin.data.results import wider as wider_results
from mmir_plugin.data.results.coco import coco_results
from mmir_plugin.errors import InputError, listing
from mmir_plugin.metrics import detection, wider
from mmir_plugin.metrics.boxes import ImageBoxes, best_first, corners_to_sizes
from mmir_plugin.report.assess import assess_boxes, assess_wider
from mmir_plugin.report.run import Run

logger = logging.getLogger(__name__)

# Detections are rounded before they are scored, so that short saved files give the same figures.
_BOX_DECIMALS, _SCORE_DECIMALS = 3, 8


def image_boxes(sample: Mapping[str, Any]) -> ImageBoxes:
    """A test sample's detections, best first, and its truth, in the image's own pixels."""
    return ImageBoxes(*_detections(sample), *_truth(sample))


class _DetectionMetric(BaseMetric):
    def __init__(self, output_dir: str | None, collect_device: str, prefix: str) -> None:
        super().__init__(collect_device, prefix="unset")  # an empty one draws a warning
        self.prefix = prefix
        self.output_dir = Path(output_dir) if output_dir else None
        # Gives what a report needs of the latest run, on the main process.
        self.assess: Callable[[], Run] | None = None


@METRICS.register_module()
class SFEDETRMetric(_DetectionMetric):
    """The paper's P, R, mAP50 and AP-s, and COCO's AP, AP50, APm and APl, in percent.

    Args:
        output_dir: Where to write `detections.json`, in COCO's results format, and `scores.json`.

    Attributes:
        evaluation: The latest run's figures, PR curve and matches, on the main process.
        image_paths: The images of those matches.
    """

    def __init__(
        self, output_dir: str | None = None, collect_device: str = "cpu", prefix: str = ""
    ) -> None:
        super().__init__(output_dir, collect_device, prefix)
        self.evaluation: detection.Evaluation | None = None
        self.image_paths: list[str] = []

    def process(self, data_batch: Any, data_samples: Sequence[dict]) -> None:
        for sample in data_samples:
            path = str(sample["img_path"])
            self.results.append((sample.get("img_id", Path(path).stem), path, image_boxes(sample)))

    def compute_metrics(self, results: list) -> dict[str, Any]:
        self.image_paths = [path for _, path, _ in results]
        self.evaluation = detection.evaluate([image for _, _, image in results])
        self.assess = partial(assess_boxes, self.evaluation, list(map(Path, self.image_paths)))
        figures = self.evaluation.figures
        if self.output_dir:
            self._write_detections(self.output_dir / "detections.json", results)
            with written_whole(self.output_dir / "scores.json") as scratch:
                scratch.write_text(to_json({**figures, "pr_curve": self.evaluation.curve}))
        return {"mAP50": figures["mAP50"], **figures}  # save_best="auto" goes by the first

    def _write_detections(self, path: Path, results: list) -> None:
        meta = self.dataset_meta or {}
        category_ids, classes = meta.get("cat_ids"), meta.get("classes")
        with coco_results(path) as add:
            for image_id, _, image in results:
                columns = _sized(image.boxes).tolist(), image.scores.tolist(), image.labels.tolist()
                for box, score, label in zip(*columns, strict=True):
                    category_id = category_ids[label] if category_ids else label
                    add(image_id, category_id, classes[label] if classes else None, box, score)


@METRICS.register_module()
class WiderFaceMetric(_DetectionMetric):
    """WIDER FACE's official Easy, Medium and Hard AP in percent, on the images that were run.

    Args:
        data_root: The data set. Without `eval_tools/ground_truth` in it, nothing is scored.
        output_dir: Where to write `submission/` and `wider_scores.json`.
        ground_truth: The folder of .mat files, if it is elsewhere.
    """

    def __init__(
        self,
        data_root: str | None = None,
        output_dir: str | None = None,
        ground_truth: str | None = None,
        collect_device: str = "cpu",
        prefix: str = "",
    ) -> None:
        super().__init__(output_dir, collect_device, prefix)
        self.data_root = data_root
        folder = ground_truth or (data_root and wider_results.find_ground_truth(data_root))
        self.truth = wider_results.read_ground_truth(folder) if folder else {}

    def process(self, data_batch: Any, data_samples: Sequence[dict]) -> None:
        for sample in data_samples:
            boxes, scores, _ = _detections(sample)
            rows = np.column_stack([_sized(boxes), scores])
            self.results.append((Path(sample["img_path"]), rows))

    def compute_metrics(self, results: list) -> dict[str, Any]:
        detections = {image.stem: rows for image, rows in results}
        if figures := self._score(detections):
            images = {image.stem: image for image, _ in results}
            self.assess = partial(assess_wider, detections, self.truth, images)
        if self.output_dir:
            _write_submission(self.output_dir / "submission", results)
            with written_whole(self.output_dir / "wider_scores.json") as scratch:
                scratch.write_text(to_json(figures))
        return figures

    def _score(self, detections: Mapping[str, np.ndarray]) -> dict[str, Any]:
        if not self.truth:
            logger.warning(
                "Easy, Medium and Hard AP need the wider_*_val.mat files. %s Unpack eval_tools "
                "into %s, or give WiderFaceMetric ground_truth=DIR.",
                wider_results.WHERE_TO_GET,
                self.data_root or "data_root",
            )
            return {}
        if unknown := [name for name in detections if name not in self.truth]:
            logger.warning(
                "Easy, Medium and Hard AP leave out %d of %d images, since only WIDER FACE's "
                "validation set has public ground truth:%s",
                len(unknown),
                len(detections),
                listing(unknown, 3),
            )
        return wider.summarize(detections, self.truth) if len(unknown) < len(detections) else {}


def _write_submission(folder: Path, results: Sequence[tuple[Path, np.ndarray]]) -> None:
    written = {wider_results.write_detections(folder, *result) for result in results}
    if stale := sorted(set(folder.rglob("*.txt")) - written):
        logger.warning(
            "%s also holds %d files of an earlier run. Delete them before you use it:%s",
            folder,
            len(stale),
            listing(stale, 3),
        )


def _detections(sample: Mapping[str, Any]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    found = sample["pred_instances"]
    boxes, labels = _boxes_and_labels(found)
    scores = _floats(found["scores"])
    if not (np.isfinite(boxes).all() and np.isfinite(scores).all()):
        raise InputError(
            f"The detections in {sample['img_path']} are not finite: "
            "check whether the model's training diverged."
        )
    order = best_first(scores)
    return boxes[order].round(_BOX_DECIMALS), scores[order].round(_SCORE_DECIMALS), labels[order]


def _truth(sample: Mapping[str, Any]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    # The data set's own list comes first: no transform moves it, and DumpDetResults keeps it.
    if "instances" in sample:
        instances = sample["instances"]
        return (
            np.array([item["bbox"] for item in instances], dtype=float).reshape(-1, 4),
            np.array([item["bbox_label"] for item in instances], dtype=int),
            np.array([item.get("ignore_flag", False) for item in instances], dtype=bool),
        )
    if "gt_instances" not in sample:
        raise InputError(
            f"{sample['img_path']} came without ground truth, which DumpDetResults removes. "
            "Add 'instances' to the meta_keys of the test pipeline's PackDetInputs and test again."
        )
    wanted = _boxes_and_labels(sample["gt_instances"])
    ignored = _boxes_and_labels(sample.get("ignored_instances", {}))
    boxes, labels = (np.concatenate(pair) for pair in zip(wanted, ignored, strict=True))
    return boxes, labels, np.arange(len(boxes)) >= len(wanted[0])


def _boxes_and_labels(instances: Mapping[str, Any]) -> tuple[np.ndarray, np.ndarray]:
    boxes = get_box_tensor(instances.get("bboxes", torch.empty(0, 4)))
    return _floats(boxes), _floats(instances.get("labels", torch.empty(0))).astype(int)


def _floats(values: torch.Tensor) -> np.ndarray:
    return values.detach().cpu().double().numpy()


def _sized(boxes: np.ndarray) -> np.ndarray:
    return corners_to_sizes(boxes).round(_BOX_DECIMALS)

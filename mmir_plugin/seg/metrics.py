"""The infrared scores as an mmseg evaluator."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.evaluator import BaseMetric
from mmseg.registry import METRICS
from PIL import Image
from torch import Tensor

from mmir_plugin.data.files import refuse_data_folder, to_json, written_whole
from mmir_plugin.errors import InputError
from mmir_plugin.metrics import irstd
from mmir_plugin.report.assess import assess_irstd
from mmir_plugin.report.run import Run


def frame_id(sample: Mapping[str, Any]) -> str:
    return sample.get("img_id") or Path(sample["img_path"]).stem


def save_for_frame(folder: Path, sample: Mapping[str, Any], pixels: np.ndarray) -> None:
    path = folder / f"{frame_id(sample)}.png"
    refuse_data_folder(path, (sample["img_path"], sample.get("seg_map_path")))
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, compress_level=1)


def target_probability(seg_logits: Tensor) -> Tensor:
    """mmseg's `seg_logits` is already a probability for one channel, and logits for two."""
    return seg_logits[0].float() if len(seg_logits) == 1 else seg_logits.float().softmax(0)[1]


def probability_and_truth(sample: Mapping[str, Any]) -> tuple[np.ndarray, np.ndarray]:
    probability = target_probability(sample["seg_logits"]["data"])
    labels = sample["gt_sem_seg"]["data"][0].to(probability.device)
    if labels.shape != probability.shape:
        raise InputError(
            f"The mask of {sample['img_path']} was resized by the test pipeline, so it no longer "
            "matches the prediction. Resize the image alone, with ResizeFrame."
        )
    if "marks" in sample:  # these labels were only derived
        return probability.cpu().numpy(), (labels == 1).cpu().numpy()
    return (probability * (labels != 255)).cpu().numpy(), (labels == 1).cpu().numpy()


@METRICS.register_module()
class IRSTDMetric(BaseMetric):
    """IoU, nIoU, Pd, Fa and F1.

    Args:
        protocol: `'native'`, or `'paper'` for frames that the pipeline has brought to 256x256.
        threshold: By default MDAFNet's own, and 0.5 for other models.
        output_dir: Where to write `masks/`, `probabilities/` and `scores.json`.
        keep_results: Unused; mmseg's `test.py` passes it.

    Attributes:
        assess: Gives what a report needs of the latest run, on the main process.
    """

    def __init__(
        self,
        protocol: Any = "native",
        threshold: float | None = None,
        output_dir: str | None = None,
        keep_results: bool = False,
        collect_device: str = "cpu",
        prefix: str = "",
    ) -> None:
        super().__init__(collect_device, prefix="unset")  # an empty one draws a warning
        irstd.check_protocol(protocol)
        self.protocol, self.threshold, self.prefix = protocol, threshold, prefix
        self.output_dir = Path(output_dir) if output_dir else None
        self.assess: Callable[[], Run] | None = None

    def process(self, data_batch: Any, data_samples: Sequence[dict]) -> None:
        for sample in data_samples:
            probability, truth = probability_and_truth(sample)
            if self.protocol == "paper" and truth.shape != irstd.PAPER_SIZE:
                raise InputError(
                    "The paper's protocol scores at 256x256. Use `mmir test --protocol paper`, or "
                    "add dict(type='ResizeFrame', size=(256, 256), with_mask=True) to the pipeline."
                )
            threshold = sample.get("threshold", 0.5) if self.threshold is None else self.threshold
            height, width = sample["img_shape"][:2]
            size = f"{width}x{height}" if "scale_factor" in sample else "native"
            if "marks" in sample:
                irstd.require_outlines(self.protocol)
                score = irstd.score_marks(probability, sample["marks"], threshold)
            else:
                score = irstd.score_frame(probability, truth, threshold)
            self.results.append(
                (score, threshold, size, frame_id(sample), Path(sample["img_path"]))
            )
            if self.output_dir:
                mask = (probability > threshold) * np.uint8(255)
                levels = irstd.encode_probability(probability)
                save_for_frame(self.output_dir / "masks", sample, mask)
                save_for_frame(self.output_dir / "probabilities", sample, levels)

    def compute_metrics(self, results: list) -> dict[str, Any]:
        frames, thresholds, sizes, names, images = zip(*results, strict=True)
        input_size = sizes[0] if len(set(sizes)) == 1 else "mixed"
        scores = irstd.summarize(
            frames, protocol=self.protocol, threshold=thresholds[0], input_size=input_size
        )
        self.assess = partial(assess_irstd, frames, names, images, dict(scores))
        if self.output_dir:
            with written_whole(self.output_dir / "scores.json") as scratch:
                scratch.write_text(to_json({**scores, "roc": irstd.roc(frames)}))
        return scores

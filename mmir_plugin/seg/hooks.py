"""Mining false alarms to train on, and drawing test results."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmengine.dist import all_reduce
from mmengine.hooks import Hook
from mmengine.runner import Runner
from mmseg.registry import HOOKS
from mmseg.structures import SegDataSample
from scipy import ndimage
from torch import Tensor
from tqdm import tqdm

from mmir_plugin.data.intensity import scale_intensity
from mmir_plugin.data.media.draw import draw_targets
from mmir_plugin.data.media.images import read_image
from mmir_plugin.data.media.resize import resize_image
from mmir_plugin.engine.hooks import bare_model
from mmir_plugin.engine.transforms import LoadFrame, ScaleFrame, step_type
from mmir_plugin.errors import InputError
from mmir_plugin.metrics.irstd import score_marks, verdicts
from mmir_plugin.nn.layers.fuse import deployed
from mmir_plugin.report.pictures import COLOURS
from mmir_plugin.seg.datasets import IRSTDDataset
from mmir_plugin.seg.metrics import frame_id, probability_and_truth, save_for_frame

PLACES = 16  # kept for each frame
_KEY = "false_alarms"
_LEAST_PROBABILITY = 0.02
_NEAR_A_TARGET = 4  # pixels. A blob that comes this close is a wrong outline, not a false alarm.
_FADING = 0.5  # of a place's weight, each time the frames are searched again


@HOOKS.register_module()
class FalseAlarmMiningHook(Hook):
    """Searches the whole training frames before the first epoch to reach each share in `at`."""

    def __init__(self, at: Sequence[float] = (0.15, 0.5)) -> None:
        self.at = at
        self._resumed: Tensor | None = None

    def after_load_checkpoint(self, runner: Any, checkpoint: dict) -> None:
        self._resumed = checkpoint.get(_KEY) if runner._resume else None

    def before_train(self, runner: Any) -> None:
        dataset = runner.train_dataloader.dataset
        self.dataset = getattr(dataset, "dataset", dataset)  # inside a RepeatDataset
        if not isinstance(self.dataset, IRSTDDataset):
            raise InputError("FalseAlarmMiningHook needs one IRSTDDataset to train on.")
        # Shared, so that the loader's workers see each search's result.
        self.places = torch.zeros(len(self.dataset), PLACES, 3).share_memory_()
        if self._resumed is not None and self._resumed.shape == self.places.shape:
            self.places.copy_(self._resumed)
        self.dataset.false_alarms = self.places

    def before_save_checkpoint(self, runner: Any, checkpoint: dict) -> None:
        checkpoint[_KEY] = self.places.clone()

    def before_train_epoch(self, runner: Any) -> None:
        if not any(
            runner.epoch - 1 < share * runner.max_epochs <= runner.epoch for share in self.at
        ):
            return
        found = self._search(runner)
        all_reduce(found)
        self.places[..., 2] *= _FADING
        both = torch.cat([found, self.places], 1)
        self.places.copy_(both.take_along_dim(both[..., 2:].topk(PLACES, 1).indices, 1))
        runner.logger.info(f"Found {int((found[..., 2] > 0.5).sum())} false alarms to train on.")

    @torch.no_grad()
    def _search(self, runner: Any) -> Tensor:
        """This process's share of the frames. The others' rows are zero."""
        model: Any = deployed(bare_model(runner))
        found = torch.zeros_like(self.places)
        steps = self.dataset.pipeline.transforms
        scale = next((step for step in steps if step_type(step) == "ScaleFrame"), ScaleFrame())
        share = range(runner.rank, len(found), runner.world_size)
        searched: dict[str, int] = {}  # a frame of a small set comes several times
        for index in tqdm(share, "Mining false alarms", leave=False, disable=None):
            info = self.dataset.get_data_info(index)
            if (first := searched.setdefault(info["img_path"], index)) != index:
                found[index] = found[first]
                continue
            frame = scale(LoadFrame()(info))
            image = torch.from_numpy(frame["img"]).permute(2, 0, 1)
            inputs = model.data_preprocessor(dict(inputs=[image]))["inputs"]
            with torch.autocast(inputs.device.type, torch.bfloat16, runner.tuning.bfloat16):
                logits = model(inputs, mode="tensor")
            places = false_alarms(logits[0, 0].float().sigmoid().cpu().numpy(), frame["gt_seg_map"])
            found[index, : len(places)] = torch.from_numpy(places)
        return found


def false_alarms(probability: np.ndarray, mask: np.ndarray) -> np.ndarray:
    """The surest blobs away from every target, as rows of the peak's y, x and probability."""
    labels, _ = ndimage.label(probability > _LEAST_PROBABILITY, np.ones((3, 3)))
    near = ndimage.maximum_filter(mask, 2 * _NEAR_A_TARGET + 1) > 0
    ys, xs = np.nonzero((labels > 0) & ~np.isin(labels, labels[near]))
    pixels = np.stack([ys, xs, probability[ys, xs]], 1)
    surest_first = np.argsort(-pixels[:, 2], kind="stable")
    _, peaks = np.unique(labels[ys, xs][surest_first], return_index=True)
    return pixels[surest_first[np.sort(peaks)[:PLACES]]].astype(np.float32)


@HOOKS.register_module()
class IRSTDVisualizationHook(Hook):
    """Rings found targets in blue, missed ones in yellow and false alarms in red.

    The pictures go to `test_out_dir` if there is one, and else to the runner's visualizer.
    """

    def __init__(
        self,
        draw: bool = False,
        show: bool = False,
        wait_time: float = 0.0,
        test_out_dir: str | None = None,
    ) -> None:
        self.draw, self.show, self.wait_time = draw, show, wait_time
        self.test_out_dir = test_out_dir

    def after_test_iter(
        self,
        runner: Runner,
        batch_idx: int,
        data_batch: Any = None,
        outputs: Sequence[SegDataSample] = (),
    ) -> None:
        for output in outputs if self.draw else ():
            sample = output.to_dict()
            probability, truth = probability_and_truth(sample)
            image = scale_intensity(read_image(sample["img_path"]))
            image = resize_image(image, sample["ori_shape"])
            predicted = probability > sample.get("threshold", 0.5)
            if "marks" in sample:
                score = score_marks(predicted, sample["marks"])
                found = np.array(score.target_found, bool)
                boxes = (
                    score.target_boxes[found],
                    score.target_boxes[~found],
                    score.worst_false[:, :4],
                )
            else:
                boxes = verdicts(predicted, truth)
            picture = draw_targets(image, dict(zip(COLOURS.values(), boxes, strict=True)))
            name = frame_id(sample)
            if self.show:
                runner.visualizer.show(picture, win_name=name, wait_time=self.wait_time)
            if self.test_out_dir:
                save_for_frame(Path(self.test_out_dir), sample, picture)
            else:
                runner.visualizer.add_image(name.replace("/", "_"), picture)

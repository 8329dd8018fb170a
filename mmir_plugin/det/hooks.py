"""The last stage of training on mosaics, and heatmaps of a test run."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from mmdet.registry import HOOKS
from mmengine.dist import master_only
from mmengine.hooks import Hook
from mmengine.model import BaseTTAModel
from mmengine.runner import Runner
from PIL import Image
from tqdm import tqdm

from mmir_plugin.det.models import SFEDETR
from mmir_plugin.det.transforms import SFEDETRMosaic
from mmir_plugin.engine.hooks import bare_model
from mmir_plugin.engine.transforms import steps_in
from mmir_plugin.errors import InputError
from mmir_plugin.nn.sfe_detr.heatmap import layer_cam
from mmir_plugin.report import pictures
from mmir_plugin.report.assess import scene_names


@HOOKS.register_module()
class WholeImagesHook(Hook):
    """Turns mosaics off for the last `share` of a run, so that it ends on scenes as they come."""

    def __init__(self, share: float = 0.15) -> None:
        self.share = share

    def before_train(self, runner: Any) -> None:
        self.mosaics = list(steps_in(runner.train_dataloader.dataset, SFEDETRMosaic))
        if not self.mosaics:
            raise InputError("WholeImagesHook needs SFEDETRMosaic in the training pipeline.")

    def before_train_iter(self, runner: Any, batch_idx: int, data_batch: Any = None) -> None:
        for mosaic in self.mosaics:
            mosaic.whole.fill_(runner.iter >= (1 - self.share) * runner.max_iters)


@HOOKS.register_module()
class SFEDETRHeatmapHook(Hook):
    """Draws where the detector looks, in `images` test images spread evenly over the set.

    Attributes:
        pictures: By image, on the main process. They are also saved in `out_dir`, if given.
    """

    priority = "LOWEST"  # once the averaged weights are in place

    def __init__(self, images: int, out_dir: str | None = None) -> None:
        self.images, self.out_dir = images, out_dir
        self.pictures: dict[str, Image.Image] = {}

    def before_test(self, runner: Runner) -> None:
        _detector(runner)  # every process refuses another model, before any work is done

    @master_only
    def before_test_epoch(self, runner: Runner) -> None:
        detector, dataset = _detector(runner).eval(), runner.test_dataloader.dataset
        paths = [Path(dataset.get_data_info(index)["img_path"]) for index in range(len(dataset))]
        names = scene_names(paths)
        chosen = np.linspace(0, len(paths), min(self.images, len(paths)), endpoint=False, dtype=int)
        for index in tqdm(chosen.tolist(), "Heatmaps", leave=False, disable=None):
            heat = _heat(detector, dataset[index])
            picture = pictures.heatmap(pictures.load(paths[index]), heat)
            self.pictures[names[index]] = picture
            if self.out_dir:
                path = Path(self.out_dir, f"{names[index]}.png")
                path.parent.mkdir(parents=True, exist_ok=True)
                picture.save(path)


def _detector(runner: Runner) -> SFEDETR:
    model = bare_model(runner)
    model = model.module if isinstance(model, BaseTTAModel) else model
    if not isinstance(model, SFEDETR):
        raise InputError(f"--heatmap is for SFEDETR models, not {type(model).__name__}.")
    return model


@torch.no_grad()
def _heat(detector: Any, item: dict) -> np.ndarray:
    # Under test-time augmentation an item is a list of views, the first of them unflipped.
    batch = {key: part[:1] if isinstance(part, list) else [part] for key, part in item.items()}
    inputs = detector.data_preprocessor(batch, False)["inputs"]
    heat = layer_cam(
        detector.extract_feat(inputs),
        lambda levels: detector.decoder(levels, detector.bbox_head)[0],
        inputs.shape[2:],
    )
    height, width = batch["data_samples"][0].img_shape[:2]
    return heat[0, :height, :width].float().cpu().numpy()

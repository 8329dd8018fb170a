"""What the options of `mmir train` and `mmir test` change in a config."""

import copy
import math
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from mmir_plugin.data.irstd import find_samples
from mmir_plugin.errors import InputError
from mmir_plugin.metrics.irstd import PAPER_SIZE, check_threshold
from mmir_plugin.nested import sections
from mmir_plugin.zoo.tasks import DETECTION, SEGMENTATION, task_of

if TYPE_CHECKING:
    from mmengine import Config

_VALIDATIONS = 10  # in a run whose config plans none


def _infrared_dataset(config: Config, loader: str, option: str) -> dict:
    for section in sections(config.get(loader)):
        if section.get("type") == "IRSTDDataset":
            return section
    raise InputError(f"{option} is for configs that use IRSTDDataset.")


def add_validation(config: Config, share: float) -> None:
    """Cuts a share from the training list, validates on it and keeps the best checkpoint."""
    if not 0 < share < 1:
        raise InputError(f"--val-share must lie between 0 and 1, not {share}.")
    config.val_dataloader = copy.deepcopy(config.test_dataloader)
    validate = {SEGMENTATION: _validate_segmentor, DETECTION: _validate_detector}
    headline = validate[task_of(config.model)](config, share)
    config.val_cfg = dict(type="ValLoop")
    config.merge_from_dict({"default_hooks.checkpoint": dict(save_best=headline, rule="greater")})


def _validate_segmentor(config: Config, share: float) -> str:
    training = _infrared_dataset(config, "train_dataloader", "--val-share")
    training["val_share"] = share
    validation = _infrared_dataset(config, "val_dataloader", "--val-share")
    source = {
        name: training.get(name) for name in ("data_root", "lists", "usual_lists", "val_share")
    }
    validation.update(source, split="val")
    config.val_evaluator = dict(type="IRSTDMetric")
    options = dict(lists=source["lists"], val_share=share, missing_masks="empty")
    with suppress(InputError):  # building the data set will say what is wrong with it
        if not all(x.is_outlined for x in find_samples(training["data_root"], "val", **options)):
            return "target_F1"
    return "IoU"


def _validate_detector(config: Config, share: float) -> str:
    ours = [part for part in sections(config.train_dataloader) if _is_box_set(part)]
    if len(ours) != 1:
        raise InputError("--val-share needs one training set, of one of our dataset types.")
    ours[0]["val_share"] = share
    pipeline = next(part for part in sections(config.val_dataloader) if "pipeline" in part)
    config.val_dataloader.dataset = {**ours[0], "test_mode": True, "pipeline": pipeline["pipeline"]}
    config.val_evaluator = dict(type="SFEDETRMetric")
    # A config with no validation list scores the test set once, at the end.
    if config.train_cfg.get("val_interval", 1) > config.train_cfg.get("max_epochs", math.inf):
        config.train_cfg.val_interval = max(config.train_cfg.max_epochs // _VALIDATIONS, 1)
    return "mAP50"


def _is_box_set(section: dict) -> bool:
    from mmdet.registry import DATASETS

    from mmir_plugin.det.datasets import MMIRBoxDataset

    return issubclass(DATASETS.get(str(section.get("type"))) or object, MMIRBoxDataset)


def count_classes(config: Config, classes: Sequence[str] | None = None) -> None:
    """Gives our detector as many classes as these or, by default, as its training set has."""
    heads = [part for part in sections(config.model) if part.get("type") == "SFEDETR"]
    if heads and classes is None:
        from mmdet.registry import DATASETS

        if len(ours := [x for x in sections(config.train_dataloader) if _is_box_set(x)]) == 1:
            classes = DATASETS.build({**ours[0], "pipeline": [], "lazy_init": True}).class_names()
    if classes:
        for detector in heads:
            detector["bbox_head"]["num_classes"] = len(classes)


def train_on_more(config: Config, roots: Sequence[str], shares: Sequence[float] | None) -> None:
    dataset = _infrared_dataset(config, "train_dataloader", "Training on several sets")
    dataset.update(more_roots=list(map(str, roots)), shares=shares)


def set_epochs(config: Config, epochs: int) -> None:
    """Changes the run's length, and every step of its schedule in proportion."""
    if epochs < 1 or not (before := config.train_cfg.get("max_epochs")):
        raise InputError("--epochs takes a number from 1 up, and a config that counts in epochs.")

    def scaled(count: int) -> int:
        return max(round(count * epochs / before), min(count, 1))

    config.train_cfg.max_epochs = epochs
    if (interval := config.train_cfg.get("val_interval", 1)) <= before:
        config.train_cfg.val_interval = scaled(interval)
    for step in sections(config.get("param_scheduler")):
        step.update(
            {x: scaled(step[x]) for x in ("begin", "end", "T_max", "step_size") if x in step}
        )
        if "milestones" in step:
            step["milestones"] = list(map(scaled, step["milestones"]))


def set_threshold(config: Config, threshold: float) -> None:
    check_threshold(threshold)
    if task_of(config.model) is DETECTION:
        raise InputError("--threshold is for an infrared model. A detector is scored at them all.")
    config.model.decode_head.threshold = threshold
    for metric in sections(config.test_evaluator):
        if metric.get("type") == "IRSTDMetric":
            metric["threshold"] = threshold


def use_paper_protocol(config: Config) -> None:
    pipeline = _infrared_dataset(config, "test_dataloader", "--protocol paper")["pipeline"]
    pipeline[:] = [step for step in pipeline if step["type"] != "ResizeFrame"]
    pipeline.insert(-1, dict(type="ResizeFrame", size=PAPER_SIZE, with_mask=True))
    config.test_evaluator["protocol"] = "paper"


def use_tta(config: Config) -> None:
    if "tta_model" not in config or "tta_pipeline" not in config:
        raise InputError("--tta needs a config with a tta_model and a tta_pipeline.")
    dataset = next(part for part in sections(config.test_dataloader) if "pipeline" in part)
    # The steps that the two share take the test's options, such as a size that the user changed.
    tested = {step["type"]: step for step in dataset["pipeline"]}
    dataset["pipeline"] = [tested.get(step["type"], step) for step in config.tta_pipeline]
    config.model = dict(config.tta_model, module=config.model)


def dump_results(config: Config, file: str) -> None:
    """mmdet's meaning of --out, for its analysis tools."""
    dump = "DumpDetResults" if task_of(config.model) is DETECTION else "DumpResults"
    config.test_evaluator = [*_metrics(config), dict(type=dump, out_file_path=file)]


def _metrics(config: Config) -> list[dict]:
    return [part for part in sections(config.test_evaluator) if "type" in part]


def save_results(config: Config, out: str) -> None:
    for metric in _metrics(config):
        if metric["type"] == "CocoMetric":
            metric["outfile_prefix"] = str(Path(out, "detections"))
        else:
            metric["output_dir"] = out


def draw_results(config: Config, folder: Path) -> None:
    hook = config.get("default_hooks", {}).get("visualization")
    if hook is None:
        raise InputError("--show-dir needs a visualization hook in the config's default_hooks.")
    hook["draw"] = True
    if hook["type"] == "SegVisualizationHook":
        config.visualizer["save_dir"] = str(folder)
    else:
        hook["test_out_dir"] = str(folder)


def draw_heatmaps(
    config: Config, images: int, show_dir: str | Path | None, report: str | Path | None
) -> None:
    if task_of(config.model) is not DETECTION:
        raise InputError("--heatmap is for the detector. An infrared model's map is in --out DIR.")
    if not (show_dir or report):
        raise InputError("--heatmap needs somewhere to draw: add --report DIR or --show-dir DIR.")
    if images < 1:
        raise InputError(f"--heatmap takes a number of images from 1 up, not {images}.")
    folder = str(Path(show_dir, "heatmaps")) if show_dir else None
    hook = dict(type="SFEDETRHeatmapHook", images=images, out_dir=folder)
    config.merge_from_dict({"default_hooks.heatmap": hook})

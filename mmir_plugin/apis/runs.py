"""Training and testing through mmengine's Runner."""

import os
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mmir_plugin.apis import configs
from mmir_plugin.data.files import refuse_data_folder
from mmir_plugin.data.shipped import model_path
from mmir_plugin.errors import InputError

if TYPE_CHECKING:
    from mmengine import Config
    from mmengine.runner import Runner


def train(
    config: Config,
    *,
    device: str | None = None,
    resume: str | None = None,
    amp: bool = False,
    auto_scale_lr: bool = False,
    val_share: float | None = None,
    plain: bool = False,
    fast: bool = False,
) -> Path:
    """Trains, and returns the work folder. `resume` is `'auto'` or a checkpoint."""
    if plain and fast:
        raise InputError("Give --plain or --fast, not both.")
    if plain or fast:
        config.merge_from_dict({"tuning.path": "plain" if plain else "fast"})
    if resume:
        config.resume = resume
    if amp:
        config.optim_wrapper["type"] = "AmpOptimWrapper"
    if auto_scale_lr:
        if "base_batch_size" not in config.get("auto_scale_lr", {}):
            raise InputError("--auto-scale-lr needs auto_scale_lr.base_batch_size in the config.")
        config.auto_scale_lr["enable"] = True
    if val_share is not None:
        configs.add_validation(config, val_share)
    with config_mistakes():
        runner = _runner(config, device)
        _ = runner.train_loop, runner.val_loop  # builds them
        runner.optim_wrapper = runner.build_optim_wrapper(runner.optim_wrapper)
    with _memory_advice():
        runner.train()
    return Path(runner.work_dir)


def test(
    config: Config,
    checkpoint: str | Path,
    *,
    device: str | None = None,
    out: str | Path | None = None,
    show_dir: str | Path | None = None,
    tta: bool = False,
    amp: bool = False,
    plain: bool = False,
    protocol: str = "native",
    report: str | Path | None = None,
    report_name: str | None = None,
    heatmaps: int | None = None,
) -> dict[str, Any]:
    """Scores a checkpoint on the config's test set.

    `report` is a folder to write a report in, and `heatmaps` how many images get a heatmap.
    """
    if not model_path(checkpoint).is_file() and "://" not in str(checkpoint):
        raise InputError(f"There is no checkpoint at {checkpoint}.")
    config.load_from, config.resume = str(checkpoint), False
    config.test_cfg["fp16"] = amp
    config.merge_from_dict({"default_hooks.deploy": dict(type="DeployHook", fuse=not plain)})
    if plain:
        config.merge_from_dict({"tuning.path": "plain"})
    if tta:
        configs.use_tta(config)
    if protocol == "paper":
        configs.use_paper_protocol(config)
    if out:
        _save_results(config, str(out))
    if show_dir:
        _draw_results(config, Path(show_dir).resolve())
    if heatmaps is not None:
        _draw_heatmaps(config, heatmaps, show_dir, report)
    with config_mistakes():
        runner = _runner(config, device)
        dataset = runner.test_loop.dataloader.dataset
    if show_dir and hasattr(dataset, "get_data_info"):
        images = (dataset.get_data_info(index).get("img_path") for index in range(len(dataset)))
        refuse_data_folder(Path(show_dir, "picture"), images)
    with _memory_advice():
        if not report:
            return runner.test()
        from mmir_plugin.apis.reports import test_with_report

        return test_with_report(runner, report_name or str(checkpoint), Path(report), tta=tta)


def _save_results(config: Config, out: str) -> None:
    metrics = [part for part in configs.sections(config.test_evaluator) if "type" in part]
    if out.endswith((".pkl", ".pickle")):  # mmdet's meaning of --out, for its analysis tools
        dump = "DumpDetResults" if config.default_scope == "mmdet" else "DumpResults"
        config.test_evaluator = [*metrics, dict(type=dump, out_file_path=out)]
        return
    for metric in metrics:
        if metric["type"] == "CocoMetric":
            metric["outfile_prefix"] = str(Path(out, "detections"))
        else:
            metric["output_dir"] = out


def _draw_results(config: Config, folder: Path) -> None:
    hook = config.get("default_hooks", {}).get("visualization")
    if hook is None:
        raise InputError("--show-dir needs a visualization hook in the config's default_hooks.")
    hook["draw"] = True
    if hook["type"] == "SegVisualizationHook":
        config.visualizer["save_dir"] = str(folder)
    else:
        hook["test_out_dir"] = str(folder)


def _draw_heatmaps(
    config: Config, images: int, show_dir: str | Path | None, report: str | Path | None
) -> None:
    if config.default_scope != "mmdet":
        raise InputError("--heatmap is for the detector. An infrared model's map is in --out DIR.")
    if not (show_dir or report):
        raise InputError("--heatmap needs somewhere to draw: add --report DIR or --show-dir DIR.")
    if images < 1:
        raise InputError(f"--heatmap takes a number of images from 1 up, not {images}.")
    folder = str(Path(show_dir, "heatmaps")) if show_dir else None
    hook = dict(type="SFEDETRHeatmapHook", images=images, out_dir=folder)
    config.merge_from_dict({"default_hooks.heatmap": hook})


def _runner(config: Config, device: str | None) -> Runner:
    from mmengine.registry import RUNNERS

    if config.get("launcher") == "pytorch" and "RANK" not in os.environ:
        raise InputError(
            "--launcher pytorch is for torchrun. Use tools/dist_train.sh or dist_test.sh."
        )
    config.setdefault("runner_type", "MMIRRunner")
    if device:
        if not issubclass(RUNNERS.get(config.runner_type) or object, RUNNERS.get("MMIRRunner")):
            raise InputError("--device needs runner_type='MMIRRunner', which is the default.")
        config.merge_from_dict({"env_cfg.device": device})
    return RUNNERS.build(config)


@contextmanager
def config_mistakes() -> Iterator[None]:
    """Reports what goes wrong while a config's parts are built as the user's mistake that it is."""
    try:
        yield
    except InputError:
        raise
    except (KeyError, TypeError, ValueError, AssertionError) as error:
        cause = str(error.args[0]) if error.args else repr(error)
        if "registry" in cause:
            cause = f"{cause.partition('. ')[0]}. Check its spelling, and custom_imports"
        builder = traceback.extract_tb(error.__traceback__)[-1]
        place = f"{Path(builder.filename).name}, {builder.name}"
        raise InputError(f"The config cannot be built ({place}): {cause}") from error


@contextmanager
def _memory_advice() -> Iterator[None]:
    import torch

    try:
        yield
    except torch.OutOfMemoryError as error:
        raise InputError(
            "The GPU is out of memory. Add --amp, or lower the loader's batch_size."
        ) from error

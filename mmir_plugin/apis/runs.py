"""Training and testing through mmengine's Runner."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mmir_plugin.data.files import refuse_data_folder
from mmir_plugin.errors import InputError
from mmir_plugin.toolbox import overrides
from mmir_plugin.toolbox.configs import config_mistakes
from mmir_plugin.zoo.shipped import model_path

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
    verbose: bool = False,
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
        overrides.add_validation(config, val_share)
    with config_mistakes():
        runner = _runner(config, device, verbose)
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
    verbose: bool = False,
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
        overrides.use_tta(config)
    if protocol == "paper":
        overrides.use_paper_protocol(config)
    if out:
        overrides.save_results(config, str(out))
    if show_dir:
        overrides.draw_results(config, Path(show_dir).resolve())
    if heatmaps is not None:
        overrides.draw_heatmaps(config, heatmaps, show_dir, report)
    with config_mistakes():
        runner = _runner(config, device, verbose)
        dataset = runner.test_loop.dataloader.dataset
    if show_dir and hasattr(dataset, "get_data_info"):
        images = (dataset.get_data_info(index).get("img_path") for index in range(len(dataset)))
        refuse_data_folder(Path(show_dir, "picture"), images)
    with _memory_advice():
        if not report:
            return runner.test()
        from mmir_plugin.apis.reports import test_with_report

        return test_with_report(runner, report_name or str(checkpoint), Path(report), tta=tta)


def _runner(config: Config, device: str | None, verbose: bool) -> Runner:
    from mmengine.registry import RUNNERS

    if config.get("launcher") == "pytorch" and "RANK" not in os.environ:
        raise InputError(
            "--launcher pytorch is for torchrun. Use tools/dist_train.sh or dist_test.sh."
        )
    config.setdefault("runner_type", "MMIRRunner")
    config.brief = not verbose
    if device:
        if not issubclass(RUNNERS.get(config.runner_type) or object, RUNNERS.get("MMIRRunner")):
            raise InputError("--device needs runner_type='MMIRRunner', which is the default.")
        config.merge_from_dict({"env_cfg.device": device})
    return RUNNERS.build(config)


@contextmanager
def _memory_advice() -> Iterator[None]:
    import torch

    try:
        yield
    except torch.OutOfMemoryError as error:
        raise InputError(
            "The GPU is out of memory. Add --amp, or lower the loader's batch_size."
        ) from error

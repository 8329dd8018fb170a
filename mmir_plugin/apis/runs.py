"""Training and testing through mmengine's Runner."""

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mmir_plugin.data.files import refuse_data_folder
from mmir_plugin.data.results.folder import stage_in, staged
from mmir_plugin.data.tiling import check_tile
from mmir_plugin.errors import InputError
from mmir_plugin.nested import sections
from mmir_plugin.report import FILES as REPORT_FILES
from mmir_plugin.toolbox import overrides
from mmir_plugin.toolbox.configs import config_mistakes
from mmir_plugin.zoo.card import KEY, Card
from mmir_plugin.zoo.shipped import model_path
from mmir_plugin.zoo.tasks import DETECTION, SEGMENTATION, task_of

if TYPE_CHECKING:
    from mmengine import Config
    from mmengine.runner import Runner

_WHOLE = 1 << 30  # a view that holds any frame
_SAVED = {
    SEGMENTATION: ("masks", "probabilities", "scores.json"),
    DETECTION: ("detections.json", "scores.json", "submission", "wider_scores.json"),
}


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
    size: int | None = None,
    epochs: int | None = None,
    more_roots: Sequence[str] = (),
    shares: Sequence[float] | None = None,
    verbose: bool = False,
) -> Path:
    """Trains, and returns the work folder. `resume` is `'auto'` or a checkpoint.

    `more_roots` are further infrared sets, and `shares` how much each set, the first too, is seen.
    """
    from mmir_plugin.engine.sizes import set_size

    if size is not None:
        set_size(config, size)
    if epochs is not None:
        overrides.set_epochs(config, epochs)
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
    if more_roots or shares:
        overrides.train_on_more(config, more_roots, shares)
    with config_mistakes():
        overrides.count_classes(config)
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
    size: int | None = None,
    tile: int | None = None,
    threshold: float | None = None,
    overwrite: bool = False,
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
    _fit_checkpoint(config, size, tile)
    if threshold is not None:
        overrides.set_threshold(config, threshold)
    if tta:
        overrides.use_tta(config)
    if protocol == "paper":
        overrides.use_paper_protocol(config)
    frames: list[Path] = []
    with ExitStack() as results:

        def stage(folder: str | Path, kind: str, *names: str) -> Path:
            """Where to write, so that the files reach `folder` only by the rule for results."""
            if _is_main_process():
                data = _test_data(config)
                results.enter_context(
                    staged(Path(folder), kind, names, data, overwrite=overwrite, sources=frames)
                )
            return stage_in(Path(folder).absolute(), kind)

        if out and str(out).endswith((".pkl", ".pickle")):
            if Path(out).exists() and not overwrite:
                raise InputError(f"{out} exists. Choose another name, or add --overwrite.")
            overrides.dump_results(config, str(out))
        elif out:
            overrides.save_results(config, str(stage(out, "test", *_SAVED[task_of(config.model)])))
        if pictures := show_dir and stage(show_dir, "pictures"):
            overrides.draw_results(config, pictures)
        if heatmaps is not None:
            overrides.draw_heatmaps(config, heatmaps, pictures, report)
        page = report and stage(report, "report", *REPORT_FILES)
        with config_mistakes():
            runner = _runner(config, device, verbose)
            dataset = runner.test_loop.dataloader.dataset
        count = len(dataset) if hasattr(dataset, "get_data_info") else 0
        infos = [dataset.get_data_info(index) for index in range(count)]
        frames += [Path(info["img_path"]) for info in infos if info.get("img_path")]
        if show_dir:
            files = [info.get(key) for info in infos for key in ("img_path", "binary_mask_path")]
            refuse_data_folder(Path(show_dir, "picture"), files)
        with _memory_advice():
            if not (report and page):
                return runner.test()
            from mmir_plugin.apis.reports import test_with_report

            figures = test_with_report(runner, report_name or str(checkpoint), page, tta=tta)
    return figures | {"report": str(Path(report, REPORT_FILES[0]))}


def _fit_checkpoint(config: Config, size: int | None, tile: int | None) -> None:
    """The checkpoint's classes, and its input size unless the options or the config choose one."""
    from mmir_plugin.engine import sizes
    from mmir_plugin.engine.checkpoints.resuming import read_anywhere
    from mmir_plugin.nn.weights import meta_in

    text = meta_in(read_anywhere(config.load_from, "cpu")).get(KEY)
    card = Card.from_json(text, config.load_from) if text else None
    if card:
        overrides.count_classes(config, card.classes)
    if task_of(config.model).gives_masks:
        if size is not None:
            raise InputError("An infrared model is tested at each frame's own size: drop --size.")
        if tile is not None:
            check_tile(tile)
            sizes.set_view(config, tile or _WHOLE)
        elif card and card.view and not (config.model.get("test_cfg") or {}).get("view"):
            sizes.set_view(config, card.view)
    elif tile is not None:
        raise InputError("A detector is tested on whole images. For tiles, use `mmir predict`.")
    elif size is not None:
        sizes.set_size(config, size)
    elif card:
        sizes.adopt_size(config, card.size)


def _test_data(config: Config) -> list[Path]:
    """What tells one test set from another."""
    found = [part for part in sections(config.test_dataloader) if part.get("data_root")]
    keys = ("lists", "partition", "split", "ann_file")
    return [Path(part["data_root"], *(str(part.get(key) or "") for key in keys)) for part in found]


def _is_main_process() -> bool:
    """Before the processes have met."""
    ranks = (os.environ.get(name) for name in ("RANK", "SLURM_PROCID", "OMPI_COMM_WORLD_RANK"))
    return next(filter(None, ranks), "0") == "0"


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

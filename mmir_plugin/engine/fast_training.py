"""The fast training path: which of its parts a run takes, and the hook that applies them."""

import logging
from dataclasses import dataclass
from typing import Any

import torch
from mmengine.hooks import EMAHook, Hook
from mmengine.registry import HOOKS
from torch import nn

from mmir_plugin.engine.hooks import bare_model
from mmir_plugin.engine.optim.averaging import average_at_once
from mmir_plugin.engine.transforms import LoadFrame, steps_in
from mmir_plugin.errors import InputError
from mmir_plugin.nn.compiling import Compiler, compiler_fault, compiling
from mmir_plugin.nn.hardware import has_bfloat16
from mmir_plugin.nn.layout import lay_out

logger = logging.getLogger(__name__)

PIXELS_TO_REPAY_COMPILING = 300_000_000
"""Unless the model has its own `pixels_to_repay_compiling`."""

_FUSED_OPTIMIZERS = {
    "cpu": ("Adagrad", "Adam", "AdamW", "MMIRMuon"),
    "cuda": ("Adam", "AdamW", "MMIRMuon"),
}


@dataclass(frozen=True)
class Tuning:
    """What a run does beyond eager float32. `compile=None` leaves that to the run's length."""

    on: bool = False
    bfloat16: bool = False
    compile: bool | None = False
    cache_bytes: int = 0

    @classmethod
    def chosen(
        cls,
        model: nn.Module,
        device: torch.device,
        path: str = "auto",
        bfloat16: bool = True,
        compile: bool | None = None,
        cache_mb: int = 2048,
    ) -> Tuning:
        """From a config's `tuning`, for a model that says it is `tunable`."""
        if path not in ("auto", "plain", "fast"):
            raise InputError(f"tuning.path must be auto, plain or fast, not {path!r}.")
        # On a GPU this path has never been run, so there it has to be asked for.
        wanted = path == "fast" or (path == "auto" and device.type == "cpu")
        if not wanted or not getattr(model, "tunable", False):
            return cls()
        if compile is None and path == "fast":
            compile = True
        return cls(True, bfloat16 and has_bfloat16(device), compile, cache_mb << 20)

    def lay_out(self, model: nn.Module) -> None:
        if self.on:
            lay_out(model, torch.channels_last)

    def optim_wrapper(self, config: dict, device: torch.device) -> dict:
        """The config with mixed precision and a fused optimizer, unless it makes its own choice."""
        if not self.on or not isinstance(optimizer := config.get("optimizer"), dict):
            return config
        config = dict(config)
        # Also for a bare --amp, whose float16 overflows in most batches of a heavily weighted loss.
        stock = config.get("type", "OptimWrapper") in ("OptimWrapper", "AmpOptimWrapper")
        if self.bfloat16 and stock and "dtype" not in config:
            config.update(type="AmpOptimWrapper", dtype="bfloat16")
        fusable = optimizer.get("type") in _FUSED_OPTIMIZERS.get(device.type, ())
        if fusable and "foreach" not in optimizer:
            config["optimizer"] = {"fused": True, **optimizer}
        return config


@HOOKS.register_module()
class TuningHook(Hook):
    """Keeps decoded frames, averages all weights in one call, and compiles a long run's steps."""

    priority = "HIGHEST"
    _undecided = False

    def before_train(self, runner: Any) -> None:
        if not runner.tuning.on:
            return
        loader = runner.train_dataloader
        readers = list(steps_in(loader.dataset, LoadFrame))
        for reader in readers:
            reader.spare_bytes = runner.tuning.cache_bytes // (
                len(readers) * (loader.num_workers or 1)
            )
        for hook in runner.hooks:
            if isinstance(hook, EMAHook):
                average_at_once(hook.ema_model, hook.src_model)
        self._undecided = True

    def before_train_iter(self, runner: Any, batch_idx: int, data_batch: Any = None) -> None:
        if self._undecided:
            self._undecided = False
            if compiler := _compiler_for(runner, data_batch):
                runner.until_trained.enter_context(compiling(compiler))
        if runner.tuning.on and _replays_graphs(runner):
            torch.compiler.cudagraph_mark_step_begin()


def _compiler_for(runner: Any, batch: dict) -> Compiler | None:
    """Goes by the work ahead, not by the clock, so that a seeded run can be repeated."""
    wanted = runner.tuning.compile
    if wanted is None:
        pixels = sum(image.shape[-2:].numel() for image in batch["inputs"])
        least = getattr(bare_model(runner), "pixels_to_repay_compiling", PIXELS_TO_REPAY_COMPILING)
        wanted = pixels * (runner.max_iters - runner.iter) >= least
    if wanted and (missing := _missing_for_compiling(runner)):
        logger.warning("Training runs uncompiled, which is slower: %s", missing)
        wanted = False
    logger.info(
        "Fast path: channels-last, %s, %s. --plain turns it off.",
        "bfloat16" if runner.tuning.bfloat16 else "float32",
        "compiled, which takes some minutes the first time" if wanted else "uncompiled",
    )
    if not wanted:
        return None
    foreign = _has_foreign_parts(bare_model(runner))
    return Compiler(cuda_graphs=_replays_graphs(runner), eager_rounding=foreign)


def _has_foreign_parts(model: nn.Module) -> bool:
    parts = (part for name, part in model.named_modules() if name != "data_preprocessor")
    known = ("mmir_plugin.", "torch.", "mmengine.")
    return not all(type(part).__module__.startswith(known) for part in parts)


def _replays_graphs(runner: Any) -> bool:
    """Under DDP, CUDA graphs that hold a BatchNorm are reported to run ten times slower."""
    return runner.device.type == "cuda" and not runner.distributed


def _missing_for_compiling(runner: Any) -> str | None:
    # By name, since mmcv has a class of its own.
    if any(type(layer).__name__ == "SyncBatchNorm" for layer in runner.model.modules()):
        return "each SyncBN would break the graph. To compile, add --cfg-options sync_bn=None."
    return compiler_fault(runner.device)

"""Hooks that `MMIRRunner` adds to every run."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import torch
from mmengine.dist import broadcast
from mmengine.hooks import Hook
from mmengine.model import is_model_wrapper
from mmengine.registry import HOOKS
from mmengine.runner import Runner, set_random_seed
from torch import nn

from mmir_plugin.engine.checkpoints.card import card_for
from mmir_plugin.errors import InputError
from mmir_plugin.nn.layers.fuse import deployed
from mmir_plugin.zoo import card


def bare_model(runner: Runner) -> nn.Module:
    return runner.model.module if is_model_wrapper(runner.model) else runner.model


@HOOKS.register_module()
class ModelCardHook(Hook):
    """Puts the model card into every checkpoint."""

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        if isinstance(runner.cfg.get("model"), Mapping):
            classes = checkpoint["meta"].get("dataset_meta", {}).get("classes") or ()
            checkpoint["meta"][card.KEY] = card_for(runner.cfg, classes).to_json()


@HOOKS.register_module()
class StopOnNaNHook(Hook):
    """Stops a run that has diverged, before it can replace a good checkpoint."""

    def after_train_iter(
        self, runner: Runner, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        if not torch.as_tensor(outputs.get("loss", 0.0)).isfinite():
            self._stop(runner, "The loss is")

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        if any(weight.isnan().any() for weight in bare_model(runner).parameters()):
            self._stop(runner, "Some weights are")

    @staticmethod
    def _stop(runner: Runner, subject: str) -> None:
        raise InputError(
            f"{subject} NaN or infinite at step {runner.iter + 1}, so training has stopped. "
            "Earlier checkpoints are untouched. Lower the learning rate, or train without --amp."
        )


@HOOKS.register_module()
class EpochSeedHook(Hook):
    """Gives each epoch its own random stream, so that a resumed run does not replay the first."""

    def before_train_epoch(self, runner: Runner) -> None:
        seed = (runner.seed + 9973 * (runner.epoch + 1)) % 2**31
        set_random_seed(seed + runner.rank)
        workers = runner.train_dataloader.worker_init_fn
        if isinstance(workers, partial) and "seed" in workers.keywords:
            runner.train_dataloader.worker_init_fn = partial(workers, seed=seed + runner.world_size)


@HOOKS.register_module()
class DeployHook(Hook):
    """Validates and tests a deployed copy of the model, and leaves the trainable one alone."""

    priority = "LOW"  # after EMAHook has swapped its weights in

    def __init__(self, *, fuse: bool = True) -> None:
        self.fuse = fuse
        self._trainable: nn.Module | None = None

    def _before_epoch(self, runner: Runner, mode: str = "train") -> None:
        if mode == "train":
            return
        if runner.distributed:
            # Without SyncBN each process has its own statistics; checkpoints keep the first's.
            for buffer in bare_model(runner).buffers():
                broadcast(buffer)
        if self.fuse:
            self._trainable, runner.model = runner.model, deployed(bare_model(runner))

    def _after_epoch(self, runner: Runner, mode: str = "train") -> None:
        if self._trainable is not None:
            runner.model, self._trainable = self._trainable, None

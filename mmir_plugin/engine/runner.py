"""mmengine's Runner, with our hooks and tuned path, and at home on a CPU."""

import logging
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from uuid import uuid4

import torch
from mmengine.dist import is_distributed
from mmengine.logging import MessageHub
from mmengine.model import MMDistributedDataParallel, is_model_wrapper, revert_sync_batchnorm
from mmengine.registry import RUNNERS
from mmengine.runner import BaseLoop
from torch import nn

from mmir_plugin.engine import fit
from mmir_plugin.engine.hooks import bare_model
from mmir_plugin.engine.precision import can_autocast
from mmir_plugin.engine.resuming import ResumingRunner, read_anywhere
from mmir_plugin.engine.tuning import Tuning
from mmir_plugin.errors import InputError

OUR_HOOKS = {
    "card": dict(type="ModelCardHook"),
    "stop_on_nan": dict(type="StopOnNaNHook"),
    "epoch_seed": dict(type="EpochSeedHook"),
    "deploy": dict(type="DeployHook"),
    "tuning": dict(type="TuningHook"),
}


@RUNNERS.register_module()
class MMIRRunner(ResumingRunner):
    """Selected by `runner_type = 'MMIRRunner'`, and the default of `mmir train` and `mmir test`."""

    tuning: Tuning
    until_trained: ExitStack

    def train(self) -> nn.Module:
        self._training = True
        self.dump_config()
        try:
            with ExitStack() as self.until_trained:
                return super().train()
        finally:
            self._training = False

    def dump_config(self) -> None:
        # Not for a test, whose options would stay in the run's config, nor over the config itself.
        source = self.cfg.filename and Path(self.cfg.filename).resolve().parent
        if self._training and source != Path(self.work_dir).resolve():
            super().dump_config()

    def set_randomness(self, *args: Any, **kwargs: Any) -> None:
        super().set_randomness(*args, **kwargs)
        if self.deterministic:
            # On CUDA some gradients, grid_sample's among them, have no deterministic form.
            torch.use_deterministic_algorithms(True, warn_only=True)

    # mmengine reuses these three by name, so two runs in one process could end up sharing them.
    def build_visualizer(self, visualizer: Any = None) -> Any:
        if isinstance(visualizer, dict):
            visualizer = {**visualizer, "name": uuid4().hex}
        return super().build_visualizer(visualizer)

    def build_message_hub(self, message_hub: dict | None = None) -> MessageHub:
        return super().build_message_hub(message_hub or {"name": uuid4().hex})

    def build_logger(self, *args: Any, **kwargs: Any) -> logging.Logger:
        logger = super().build_logger(*args, **{"name": uuid4().hex, **kwargs})
        ours = logging.getLogger("mmir_plugin")
        ours.handlers, ours.propagate = list(logger.handlers), False
        ours.setLevel(logging.INFO)
        return logger

    def register_default_hooks(self, hooks: dict | None = None) -> None:
        hooks = {
            **OUR_HOOKS,
            "checkpoint": dict(type="CheckpointHook", interval=1),
            **(hooks or {}),
        }
        saver = hooks["checkpoint"]
        if isinstance(saver, dict) and saver.get("type") == "CheckpointHook":
            hooks["checkpoint"] = {**saver, "type": "SafeCheckpointHook"}
        super().register_default_hooks(hooks)

    def setup_env(self, env_cfg: dict) -> None:
        # mmengine's launcher selects a GPU even when there is none.
        if self.launcher == "pytorch" and not torch.cuda.is_available() and not is_distributed():
            torch.distributed.init_process_group("gloo")
        super().setup_env(env_cfg)

    def wrap_model(self, model_wrapper_cfg: dict | None, model: nn.Module) -> nn.Module:
        self.tuning = Tuning.chosen(model, **self.cfg.get("tuning", {}))
        self.tuning.lay_out(model)  # before anything copies its weights or fixes their strides
        if not self.distributed or torch.cuda.is_available() or is_model_wrapper(model):
            return super().wrap_model(model_wrapper_cfg, model)
        return MMDistributedDataParallel(
            module=revert_sync_batchnorm(model),  # SyncBN runs on GPUs only
            broadcast_buffers=False,
            find_unused_parameters=self.cfg.get("find_unused_parameters", False),
        )

    def build_optim_wrapper(self, optim_wrapper: Any) -> Any:
        if isinstance(optim_wrapper, dict):
            optim_wrapper = self.tuning.optim_wrapper(optim_wrapper)
        mixed = isinstance(optim_wrapper, dict) and optim_wrapper.get("type") == "AmpOptimWrapper"
        if mixed and not torch.cuda.is_available():
            optim_wrapper = {
                name: value
                for name, value in optim_wrapper.items()
                if name not in ("loss_scale", "dtype")
            }
            optim_wrapper["type"] = "CPUAmpOptimWrapper" if can_autocast() else "OptimWrapper"
        return super().build_optim_wrapper(optim_wrapper)

    def build_train_loop(self, loop: Any) -> Any:
        loop = super().build_train_loop(loop)
        if not loop.max_iters:
            raise InputError(
                f"There is nothing to train: {len(loop.dataloader.dataset)} images make "
                f"{len(loop.dataloader)} whole batches an epoch in each process. "
                "Lower train_dataloader.batch_size, or raise train_cfg.max_epochs."
            )
        metainfo = getattr(loop.dataloader.dataset, "metainfo", {})
        fit.check_class_count(bare_model(self), metainfo.get("classes"))
        fit.share_classes(self._val_dataloader, metainfo.get("classes"))
        return loop

    def build_test_loop(self, loop: Any) -> Any:
        if isinstance(self._train_loop, BaseLoop):
            metainfo = getattr(self.train_dataloader.dataset, "metainfo", {})
        else:
            checkpoint = read_anywhere(self._load_from, "cpu") if self._load_from else {}
            metainfo = checkpoint.get("meta", {}).get("dataset_meta", {})
        fit.share_classes(self._test_dataloader, metainfo.get("classes"))
        return super().build_test_loop(loop)

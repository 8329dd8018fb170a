"""mmengine's Runner, with our hooks and fast path, on the device that is asked for."""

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

from mmir_plugin.data.results.folder import OutputFolder, locked
from mmir_plugin.engine import classes, sizes
from mmir_plugin.engine.checkpoints.resuming import ResumingRunner, read_anywhere
from mmir_plugin.engine.console import make_brief
from mmir_plugin.engine.device import describe, device_for_run, hand_to_mmengine
from mmir_plugin.engine.fast_training import Tuning
from mmir_plugin.engine.hooks import bare_model
from mmir_plugin.engine.optim.precision import can_autocast, wrapper_for
from mmir_plugin.errors import InputError
from mmir_plugin.nn.hardware import true_float32
from mmir_plugin.nn.weights import meta_in

logger = logging.getLogger(__name__)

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

    device: torch.device
    tuning: Tuning
    until_trained: ExitStack

    @classmethod
    def from_cfg(cls, cfg: Any) -> MMIRRunner:
        sizes.follow_size(cfg)  # for the toolboxes' scripts, which read the config themselves
        return super().from_cfg(cfg)

    def train(self) -> nn.Module:
        sizes.require_one_size(self.cfg)
        self._training = True
        try:
            with ExitStack() as self.until_trained:
                if self.rank == 0:
                    self.until_trained.enter_context(locked(Path(self.work_dir)))
                self.dump_config()
                logger.info("Training on %s.", describe(self.device))
                if self.cfg.get("tuning", {}).get("path") == "plain":
                    self.until_trained.enter_context(true_float32())
                return super().train()
        finally:
            self._training = False

    @true_float32()
    def test(self) -> dict:
        logger.info("Testing on %s.", describe(self.device))
        return super().test()

    def dump_config(self) -> None:
        # Not for a test, whose options would stay in the run's config, nor over the config itself.
        source, folder = Path(self.cfg.filename or "config.py"), Path(self.work_dir)
        if not self._training or self.rank or source.resolve() == folder.resolve() / source.name:
            return
        try:
            with OutputFolder(folder, [source.name], [], overwrite=True, kind="config") as results:
                results.begin()
                self.cfg.dump(results.reserve(source.name))
        except InputError:
            logger.warning(
                "%s is left as it is. This run's config is in %s.",
                folder / source.name,
                Path(self.log_dir, "vis_data"),
            )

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
        theirs = super().build_logger(*args, **{"name": uuid4().hex, **kwargs})
        if self.cfg.get("brief"):
            make_brief(theirs.handlers[0])
        ours = logging.getLogger("mmir_plugin")
        ours.handlers, ours.propagate = list(theirs.handlers), False
        ours.setLevel(logging.INFO)
        return theirs

    def register_default_hooks(self, hooks: dict | None = None) -> None:
        hooks = {
            **OUR_HOOKS,
            **({"progress": dict(type="ProgressHook")} if self.cfg.get("brief") else {}),
            "checkpoint": dict(type="CheckpointHook", interval=1),
            **(hooks or {}),
        }
        saver = hooks["checkpoint"]
        if isinstance(saver, dict) and saver.get("type") == "CheckpointHook":
            hooks["checkpoint"] = {**saver, "type": "SafeCheckpointHook"}
        super().register_default_hooks(hooks)

    def setup_env(self, env_cfg: dict) -> None:
        self.device = device_for_run(env_cfg.get("device"), distributed=self.distributed)
        hand_to_mmengine(self.device)
        # mmengine's launcher selects a GPU even when there is none.
        if self.launcher == "pytorch" and self.device.type == "cpu" and not is_distributed():
            torch.distributed.init_process_group("gloo")
        super().setup_env(env_cfg)

    def wrap_model(self, model_wrapper_cfg: dict | None, model: nn.Module) -> nn.Module:
        self.tuning = Tuning.chosen(model, self.device, **self.cfg.get("tuning", {}))
        self.tuning.lay_out(model)  # before anything copies its weights or fixes their strides
        if not self.distributed or is_model_wrapper(model):
            return super().wrap_model(model_wrapper_cfg, model)
        options = dict(
            forward_sync_buffers=False,
            find_unused_parameters=self.cfg.get("find_unused_parameters", False),
        )
        if self.device.type == "cuda":
            return super().wrap_model(model_wrapper_cfg or options, model)
        # SyncBN runs on GPUs only.
        return MMDistributedDataParallel(module=revert_sync_batchnorm(model), **options)

    def build_optim_wrapper(self, optim_wrapper: Any) -> Any:
        if isinstance(optim_wrapper, dict):
            optim_wrapper = self.tuning.optim_wrapper(optim_wrapper, self.device)
            optim_wrapper = wrapper_for(self.device, optim_wrapper)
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
        if getattr(loop.dataloader.dataset, "objects", None) == 0:
            raise InputError(
                f"No training image has a box of {list(metainfo['classes'])}, "
                "so there is nothing to learn."
            )
        classes.check_class_count(bare_model(self), metainfo.get("classes"))
        classes.share_classes(self._val_dataloader, metainfo.get("classes"))
        return loop

    def build_test_loop(self, loop: Any) -> Any:
        if isinstance(self._train_loop, BaseLoop):
            metainfo = getattr(self.train_dataloader.dataset, "metainfo", {})
        else:
            checkpoint = read_anywhere(self._load_from, "cpu") if self._load_from else {}
            metainfo = meta_in(checkpoint).get("dataset_meta", {})
        classes.share_classes(self._test_dataloader, metainfo.get("classes"))
        if isinstance(loop, dict) and loop.get("fp16"):
            loop = {**loop, "fp16": can_autocast(self.device)}
        return super().build_test_loop(loop)

"""mmengine's Runner, made strict about weights, safe with checkpoints and at home on a CPU."""

import logging
from pathlib import Path
from typing import Any
from uuid import uuid4

import torch
from mmengine.dist import is_distributed, master_only
from mmengine.logging import MessageHub
from mmengine.model import MMDistributedDataParallel, is_model_wrapper, revert_sync_batchnorm
from mmengine.registry import RUNNERS
from mmengine.runner import BaseLoop, EpochBasedTrainLoop, Runner, find_latest_checkpoint
from mmengine.runner.checkpoint import CheckpointLoader, load_state_dict
from torch import nn

from mmir_plugin.data.files import written_whole
from mmir_plugin.engine import checkpoints, fit
from mmir_plugin.engine.hooks import bare_model
from mmir_plugin.engine.precision import can_autocast
from mmir_plugin.engine.schedule import MMIRWarmupCosineLR
from mmir_plugin.errors import InputError
from mmir_plugin.nn.weights import is_whole, read_checkpoint, require_fit, weights_in

OUR_HOOKS = {
    "card": dict(type="ModelCardHook"),
    "stop_on_nan": dict(type="StopOnNaNHook"),
    "epoch_seed": dict(type="EpochSeedHook"),
    "deploy": dict(type="DeployHook"),
}


@RUNNERS.register_module()
class MMIRRunner(Runner):
    """Selected by `runner_type = 'MMIRRunner'`, and the default of `mmir train` and `mmir test`.

    `resume='auto'` goes on from the work folder's newest whole checkpoint, even where the config
    has a `load_from`. `resume=PATH` goes on from that checkpoint.
    """

    resumed_from: Path | None = None
    _training = False
    _resume: bool | str
    _load_from: str | None

    def train(self) -> nn.Module:
        self._training = True
        self.dump_config()
        try:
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
        if not self.distributed or torch.cuda.is_available() or is_model_wrapper(model):
            return super().wrap_model(model_wrapper_cfg, model)
        return MMDistributedDataParallel(
            module=revert_sync_batchnorm(model),  # SyncBN runs on GPUs only
            broadcast_buffers=False,
            find_unused_parameters=self.cfg.get("find_unused_parameters", False),
        )

    def build_optim_wrapper(self, optim_wrapper: Any) -> Any:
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
        fit.share_classes(self._val_dataloader, metainfo.get("classes"))
        return loop

    def build_test_loop(self, loop: Any) -> Any:
        if isinstance(self._train_loop, BaseLoop):
            metainfo = getattr(self.train_dataloader.dataset, "metainfo", {})
        else:
            checkpoint = _read(self._load_from, "cpu") if self._load_from else {}
            metainfo = checkpoint.get("meta", {}).get("dataset_meta", {})
        fit.share_classes(self._test_dataloader, metainfo.get("classes"))
        return super().build_test_loop(loop)

    def load_or_resume(self) -> None:
        if self._has_loaded or not self._training:
            super().load_or_resume()
        elif self._resume and (source := self._resume_point()):
            self.resume(str(source))
        else:
            if self._resume:
                self.logger.warning("There is nothing to resume, so the run starts from its start.")
            self._resume = False  # tells EMAHook that the loaded weights start a new average
            if self._load_from:
                self.load_checkpoint(self._load_from)

    def _resume_point(self) -> str | Path | None:
        if isinstance(self._resume, str) and self._resume != "auto":
            return self._resume
        savers = [hook for hook in self.hooks if isinstance(hook, checkpoints.SafeCheckpointHook)]
        if not savers:
            return self._load_from or find_latest_checkpoint(self.work_dir)
        saved = savers[0].saved(self.work_dir)
        if self._resume == "auto" or not self._load_from:
            return checkpoints.newest_whole(saved)
        # To mmengine this asks to resume `load_from`. But mmseg's `--resume` on a config that
        # fine-tunes looks just the same, and must not start the run over.
        newest = next(filter(is_whole, saved), None)
        if newest and read_checkpoint(newest)["meta"].get("load_from") == self._load_from:
            return newest
        return self._load_from

    def resume(self, filename: str, *args: Any, **kwargs: Any) -> None:
        groups = getattr(self.optim_wrapper, "param_groups", [])
        rates = [group["lr"] for group in groups]
        super().resume(filename, *args, **kwargs)
        self.resumed_from = Path(filename)
        if groups and self.param_schedulers is None:  # a constant rate is the config's to change
            for group, rate in zip(self.optim_wrapper.param_groups, rates, strict=True):
                group["lr"] = rate
        if isinstance(self.train_loop, EpochBasedTrainLoop):
            # The same epoch is another step if the batch size or the number of processes changed.
            self.train_loop._iter = self.epoch * len(self.train_dataloader)
            for scheduler in self.param_schedulers or ():
                if isinstance(scheduler, MMIRWarmupCosineLR):
                    scheduler.load_state_dict({"step": self.iter})

    def load_checkpoint(
        self, filename: str, map_location: Any = "cpu", *args: Any, **kwargs: Any
    ) -> dict:
        checkpoint = _read(filename, map_location)
        # Runner.resume would execute this text as Python.
        checkpoint.get("meta", {}).pop("config", None)
        if self._training and self._resume and "optimizer" not in checkpoint:
            raise InputError(
                f"{filename} has no optimizer state, so a run cannot resume from it. "
                "To start a new run from its weights, give it as load_from."
            )

        model = bare_model(self)
        weights, own = weights_in(checkpoint), weights_in(model.state_dict())
        fine_tuning = self._training and not self._resume
        if fine_tuning:
            weights = fit.for_fine_tuning(weights, own)
        require_fit(weights, own)
        if isinstance(described := self.cfg.get("model"), dict):
            fit.check_norms(checkpoint.get("meta", {}), described, strict=not fine_tuning)
        checkpoint["state_dict"] = weights
        self.call_hook("after_load_checkpoint", checkpoint=checkpoint)
        load_state_dict(model, checkpoint["state_dict"])
        self._has_loaded = True
        self.logger.info(f"Loaded {filename}")
        return checkpoint

    @master_only
    def save_checkpoint(self, out_dir: str, filename: str, *args: Any, **kwargs: Any) -> None:
        kwargs["meta"] = {**(kwargs.get("meta") or {}), "load_from": self._load_from}
        if "://" in str(out_dir):
            super().save_checkpoint(out_dir, filename, *args, **kwargs)
            return
        try:
            with written_whole(Path(out_dir, filename)) as scratch:
                super().save_checkpoint(out_dir, scratch.name, *args, **kwargs)
        except OSError as error:
            raise InputError(
                f"{filename} could not be written to {out_dir}: {error.strerror}. "
                "Earlier checkpoints are whole: mend this, then go on with --resume."
            ) from error


def _read(filename: str, map_location: Any) -> dict[str, Any]:
    if "://" in filename:
        return CheckpointLoader.load_checkpoint(filename, map_location)
    return read_checkpoint(filename, map_location)

"""mmengine's Runner, made strict about weights, safe with checkpoints and at home on a CPU."""

import logging
from pathlib import Path
from typing import Any
from uuid import uuid4

import torch
from mmengine.dist import barrier, is_distributed, master_only
from mmengine.hooks import CheckpointHook
from mmengine.logging import MessageHub
from mmengine.model import MMDistributedDataParallel, is_model_wrapper, revert_sync_batchnorm
from mmengine.registry import RUNNERS
from mmengine.runner import Runner
from mmengine.runner.checkpoint import CheckpointLoader, load_state_dict
from torch import Tensor, nn

from mmir_plugin.data.files import written_whole
from mmir_plugin.engine import checkpoints
from mmir_plugin.engine.hooks import bare_model
from mmir_plugin.engine.precision import can_autocast
from mmir_plugin.errors import InputError, listing
from mmir_plugin.nn.weights import misfits, read_checkpoint, require_fit, weights_in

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
    has a `load_from`.
    """

    _training = False
    _resume: bool | str
    _load_from: str | None

    def train(self) -> nn.Module:
        self._training = True
        try:
            return super().train()
        finally:
            self._training = False

    # mmengine names these two by the second, so two quick runs in one process would share them.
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

    def load_or_resume(self) -> None:
        if self._has_loaded or not self._training:
            super().load_or_resume()
            return
        template, folder = self._checkpoint_template(), Path(self.work_dir)
        source = self._resume_point(checkpoints.saved_by(template, folder))
        if source:
            self.resume(str(source))
        else:
            self._resume = False  # tells EMAHook that the loaded weights start a new average
            if self._load_from:
                self.load_checkpoint(self._load_from)
        barrier()
        if self.rank == 0:
            checkpoints.clear_scratch(folder)
            if not source or Path(source).resolve().parent != folder.resolve():
                checkpoints.set_aside(template, folder, self.timestamp)

    def _checkpoint_template(self) -> str:
        savers = (hook for hook in self.hooks if isinstance(hook, CheckpointHook))
        return next((saver.filename_tmpl for saver in savers), "epoch_{}.pth")

    def _resume_point(self, saved: list[Path]) -> str | Path | None:
        if not self._resume:
            return None
        if self._resume == "auto" or not self._load_from:
            return checkpoints.newest_whole(saved)
        # To mmengine this asks to resume `load_from`. But mmseg's `--resume` on a config that
        # fine-tunes looks just the same, and must not start the run over.
        newest = next(filter(checkpoints.is_whole, saved), None)
        if newest and read_checkpoint(newest)["meta"].get("load_from") == self._load_from:
            return newest
        return self._load_from

    def load_checkpoint(
        self, filename: str, map_location: Any = "cpu", *args: Any, **kwargs: Any
    ) -> dict:
        if "://" in filename:
            checkpoint = CheckpointLoader.load_checkpoint(filename, map_location)
        else:
            checkpoint = read_checkpoint(filename, map_location)
        # Runner.resume would execute this text as Python.
        checkpoint.get("meta", {}).pop("config", None)
        if self._training and self._resume and "optimizer" not in checkpoint:
            raise InputError(
                f"{filename} has no optimizer state, so a run cannot resume from it. "
                "To start a new run from its weights, give it as load_from."
            )

        model = bare_model(self)
        weights, own = weights_in(checkpoint), weights_in(model.state_dict())
        if self._training and not self._resume:
            weights = self._what_fits(weights, own)
        require_fit(weights, own)
        checkpoint["state_dict"] = weights
        self.call_hook("after_load_checkpoint", checkpoint=checkpoint)
        load_state_dict(model, checkpoint["state_dict"])
        self._has_loaded = True
        self.logger.info(f"Loaded {filename}")
        return checkpoint

    def _what_fits(self, weights: dict[str, Tensor], own: dict[str, Tensor]) -> dict[str, Tensor]:
        left_out = misfits(weights, own)
        fitting = {name: weights[name] for name in own if name in weights and name not in left_out}
        if not fitting:
            raise InputError(
                f"No weight in {self._load_from} fits this model. If it comes from the MDAFNet "
                "authors or from transformers, run `mmir convert` on it first."
            )
        if left_out:
            reasons = (f"{name}: {why}" for name, why in left_out.items())
            self.logger.warning(
                f"Fine-tuning: {len(fitting)} of the model's {len(own)} tensors were loaded. "
                f"Not loaded:{listing(reasons, limit=len(left_out))}"
            )
        return own | fitting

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

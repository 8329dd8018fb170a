"""How `MMIRRunner` loads, resumes and saves: strict about weights, and safe with checkpoints."""

from functools import cache
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any
from urllib.parse import urlsplit

import torch
from mmengine.dist import master_only
from mmengine.runner import EpochBasedTrainLoop, Runner, find_latest_checkpoint
from mmengine.runner.checkpoint import CheckpointLoader, load_state_dict

from mmir_plugin.data.files import written_whole
from mmir_plugin.engine.checkpoints import loading, saving
from mmir_plugin.engine.hooks import bare_model
from mmir_plugin.engine.optim.schedule import MMIRWarmupCosineLR
from mmir_plugin.engine.optim.state import load_as_built
from mmir_plugin.errors import InputError
from mmir_plugin.nn.weights import (
    completed,
    is_whole,
    meta_in,
    read_checkpoint,
    require_fit,
    weights_in,
)
from mmir_plugin.zoo import shipped


class ResumingRunner(Runner):
    """`resume='auto'` goes on from the work folder's newest whole checkpoint, even where the config
    has a `load_from`. `resume=PATH` goes on from that checkpoint.
    """

    resumed_from: Path | None = None
    _training = False
    _resume: bool | str
    _load_from: str | None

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
        savers = [hook for hook in self.hooks if isinstance(hook, saving.SafeCheckpointHook)]
        if not savers:
            return self._load_from or find_latest_checkpoint(self.work_dir)
        saved = savers[0].saved(self.work_dir)
        if self._resume == "auto" or not self._load_from:
            return saving.newest_whole(saved)
        # To mmengine this asks to resume `load_from`. But mmseg's `--resume` on a config that
        # fine-tunes looks just the same, and must not start the run over.
        newest = next(filter(is_whole, saved), None)
        if newest and meta_in(read_checkpoint(newest)).get("load_from") == self._load_from:
            return newest
        return self._load_from

    def resume(self, filename: str, *args: Any, **kwargs: Any) -> None:
        groups = getattr(self.optim_wrapper, "param_groups", [])
        rates = [group["lr"] for group in groups]
        with load_as_built(self.optim_wrapper):
            # Read onto a GPU, Adam's step counts would stay there, and each be fetched every step.
            super().resume(filename, *args, **{"map_location": "cpu", **kwargs})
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
        checkpoint = read_anywhere(filename, map_location)
        checkpoint["meta"] = meta_in(checkpoint)
        checkpoint["meta"].pop("config", None)  # Runner.resume would execute this text as Python
        if self._training and self._resume and "optimizer" not in checkpoint:
            raise InputError(
                f"{filename} has no optimizer state, so a run cannot resume from it. "
                "To start a new run from its weights, give it as load_from."
            )

        model = bare_model(self)
        weights, own = weights_in(checkpoint), weights_in(model.state_dict())
        if self._training and not self._resume:
            weights = loading.for_fine_tuning(weights, own)
        require_fit(weights, own)
        if isinstance(described := self.cfg.get("model"), dict):
            loading.adopt_norms(checkpoint["meta"], model, described)
        checkpoint["state_dict"] = completed(weights, own)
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


@CheckpointLoader.register_scheme(prefixes=[f"{name}$" for name in shipped.NAMES])
def _read_shipped(filename: str, map_location: Any = None) -> dict[str, Any]:
    """Lets the toolboxes' own loaders take a shipped model's name."""
    checkpoint = read_checkpoint(filename)
    checkpoint["meta"].pop("dataset_meta")  # mmseg would want a palette beside the classes
    return checkpoint


def read_anywhere(filename: str, map_location: Any) -> dict[str, Any]:
    if filename.lower().startswith(("http://", "https://")):
        return read_checkpoint(_downloaded(filename)[1], map_location)
    if "://" in filename:  # a model zoo's name, which `compat` has made safe
        return CheckpointLoader.load_checkpoint(filename, map_location)
    return read_checkpoint(filename, map_location)


@cache
def _downloaded(url: str) -> tuple[TemporaryDirectory, Path]:
    """For this process alone, since PyTorch's cache takes any two files of one name for one."""
    folder = TemporaryDirectory()
    path = Path(folder.name, PurePosixPath(urlsplit(url).path).name or "checkpoint")
    try:
        torch.hub.download_url_to_file(url, str(path))
    except OSError as error:
        raise InputError(f"{url} cannot be downloaded: {error}") from error
    return folder, path

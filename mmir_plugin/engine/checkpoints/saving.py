"""Keeps a work folder's checkpoints safe from crashes, full disks and later runs."""

import logging
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from mmengine.hooks import CheckpointHook
from mmengine.registry import HOOKS
from mmengine.runner import Runner
from mmengine.utils import apply_to

from mmir_plugin.data.files import PARTIAL
from mmir_plugin.errors import InputError
from mmir_plugin.nn.weights import is_whole

logger = logging.getLogger(__name__)


def newest_whole(paths: list[Path]) -> Path | None:
    for path in paths:
        if is_whole(path):
            return path
        logger.warning("%s is cut off or damaged, and is passed over.", path)
    if paths:
        raise InputError(
            f"Every checkpoint in {paths[0].parent} is damaged. Start again without --resume."
        )
    return None


@HOOKS.register_module()
class SafeCheckpointHook(CheckpointHook):
    """mmengine's hook, but it deletes an old checkpoint only once the new one is written.

    Its files hold tensors and plain values alone, so any PyTorch reads them with `weights_only`.
    """

    # So that it knows which way is better for the first figure of each of our metrics.
    _default_greater_keys = (*CheckpointHook._default_greater_keys, "IoU", "easy")
    file_backend: Any
    _tidied = False

    def saved(self, work_dir: str) -> list[Path]:
        """The run's checkpoints, newest first. Called before training has settled `out_dir`."""
        elsewhere = self.out_dir not in (None, work_dir)
        folder = Path(self.out_dir, Path(work_dir).name) if elsewhere else Path(work_dir)
        steps = self._steps(folder)
        return sorted(steps, key=steps.__getitem__, reverse=True)

    def _steps(self, folder: Path, prefix: str = "") -> dict[Path, int]:
        pieces = re.split(r"\{.*?\}", self.filename_tmpl)
        pattern = re.compile(prefix + r"(\d+)".join(map(re.escape, pieces)))
        matches = ((pattern.fullmatch(path.name), path) for path in folder.glob("*"))
        return {path: int(match[1]) for match, path in matches if match}

    def before_train(self, runner: Runner) -> None:
        super().before_train(runner)
        source = getattr(runner, "resumed_from", None)
        continuing = source and source.resolve().parent == Path(self.out_dir).resolve()
        self._own_until = (runner.epoch if self.by_epoch else runner.iter) if continuing else -1

    def _set_other_runs_aside(self, timestamp: str) -> None:
        """Moves what this run did not write to where it will be neither replaced nor resumed."""
        folder = Path(self.out_dir)
        for scratch in folder.glob(f"*.pth*{PARTIAL}"):
            scratch.unlink()
        shelf = folder / f"before_{timestamp}"
        for path, step in self._steps(folder, prefix="(?:best_.*_)?").items():
            if step > self._own_until:
                shelf.mkdir(exist_ok=True)
                path.rename(shelf / path.name)
        if shelf.exists():
            logger.warning("An earlier run's checkpoints were moved to %s.", shelf)

    def before_save_checkpoint(self, runner: Runner, checkpoint: dict) -> None:
        hub = checkpoint["message_hub"]
        # The scalars' history would only smooth the next few lines of the log.
        hub.update(log_scalars={}, resumed_keys=dict.fromkeys(hub["runtime_info"], True))
        for part in ("meta", "message_hub", "optimizer", "param_schedulers"):
            if part in checkpoint:
                checkpoint[part] = _plain(checkpoint[part])

    def _save_checkpoint(self, runner: Runner) -> None:
        self._deleting_last(super()._save_checkpoint, runner)

    def _save_best_checkpoint(self, runner: Runner, metrics: dict) -> None:
        if self.save_best:
            self._deleting_last(super()._save_best_checkpoint, runner, metrics)

    def _deleting_last(self, save: Callable[..., None], runner: Runner, *args: Any) -> None:
        # Not sooner, so that a run which fails to start leaves the folder as it was.
        if runner.rank == 0 and not self._tidied:
            self._set_other_runs_aside(runner.timestamp)
            self._tidied = True
        backend = self.file_backend
        self.file_backend = deferring = _DeferredRemoval(backend)
        try:
            save(runner, *args)
        finally:
            self.file_backend = backend
        for path in deferring.paths:
            # A resumed run remembers the best checkpoint of the folder that it came from.
            ours = Path(path).parent == Path(self.out_dir)
            if ours and path not in (self.last_ckpt, getattr(self, "best_ckpt_path", None)):
                backend.remove(path)


class _DeferredRemoval:
    def __init__(self, backend: Any) -> None:
        self.backend = backend
        self.paths: list[str] = []
        self.remove = self.paths.append

    def __getattr__(self, name: str) -> Any:
        return getattr(self.backend, name)


def _plain(data: Any) -> Any:
    return apply_to(
        data, lambda value: isinstance(value, np.generic | np.ndarray), lambda value: value.tolist()
    )

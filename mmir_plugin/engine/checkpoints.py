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


def saved_by(template: str, folder: Path) -> list[Path]:
    """The checkpoints named by a template such as `epoch_{}.pth`, newest first."""
    pattern = re.compile(r"(\d+)".join(map(re.escape, re.split(r"\{.*?\}", template))))
    matches = ((pattern.fullmatch(path.name), path) for path in folder.glob("*"))
    steps = {path: int(match[1]) for match, path in matches if match}
    return sorted(steps, key=steps.__getitem__, reverse=True)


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


def set_aside(template: str, folder: Path, timestamp: str) -> None:
    """Moves an earlier run's checkpoints where the new run will neither replace nor resume them."""
    earlier = [*saved_by(template, folder), *folder.glob("best_*.pth")]
    if not earlier:
        return
    shelf = folder / f"before_{timestamp}"
    shelf.mkdir(exist_ok=True)
    for path in earlier:
        path.rename(shelf / path.name)
    (folder / "last_checkpoint").unlink(missing_ok=True)
    logger.warning("An earlier run's checkpoints were moved to %s.", shelf)


def clear_scratch(folder: Path) -> None:
    for path in folder.glob(f"*.pth.*{PARTIAL}"):
        path.unlink()


@HOOKS.register_module()
class SafeCheckpointHook(CheckpointHook):
    """mmengine's hook, but it deletes an old checkpoint only once the new one is written.

    Its files hold tensors and plain values alone, so any PyTorch reads them with `weights_only`.
    """

    file_backend: Any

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
        self._deleting_last(super()._save_best_checkpoint, runner, metrics)

    def _deleting_last(self, save: Callable[..., None], *args: Any) -> None:
        backend = self.file_backend
        self.file_backend = deferring = _DeferredRemoval(backend)
        try:
            save(*args)
        finally:
            self.file_backend = backend
        for path in deferring.paths:
            if path not in (self.last_ckpt, getattr(self, "best_ckpt_path", None)):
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

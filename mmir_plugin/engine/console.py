"""What a run shows as it goes. Everything else that mmengine says goes to the log file alone."""

import logging
import time
from collections import deque
from statistics import fmean
from typing import Any

from mmengine.hooks import Hook
from mmengine.registry import HOOKS
from tqdm import tqdm

logger = logging.getLogger(__name__)

_NOISE = (
    '"FileClient" will be deprecated',  # mmengine's own use of them
    '"HardDiskBackend" is the alias',
    "`save_param_scheduler` is True",  # a constant rate has no schedule
    "`resume_param_scheduler` is True",
)
_NEWS = ("resumed epoch", "Loaded ", "The best checkpoint")
_HEADLINES = ("IoU", "Pd", "Fa", "mAP50", "P", "R", "easy", "medium", "hard")
_SECONDS_BETWEEN_LINES = 60
_LOSSES_AVERAGED = 50


def make_brief(handler: logging.StreamHandler) -> None:
    """Lets through our own messages, warnings, and the little of mmengine's that is news."""

    def wanted(record: logging.LogRecord) -> bool:
        text = str(record.msg)
        if record.name.startswith("mmir_plugin") or text.startswith(_NEWS):
            return True
        return record.levelno >= logging.WARNING and not text.startswith(_NOISE)

    handler.addFilter(wanted)
    handler.setFormatter(_Brief())
    handler.setStream(_AboveTheBar(handler.stream))


class _Brief(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        level = f"{record.levelname}: " if record.levelno >= logging.WARNING else ""
        return level + super().format(record)


class _AboveTheBar:
    def __init__(self, stream: Any) -> None:
        self.stream, self.flush = stream, stream.flush

    def write(self, text: str) -> None:
        tqdm.write(text, self.stream, end="")


@HOOKS.register_module()
class ProgressHook(Hook):
    """Says what the data is and how far the run has come: by a bar, or in a file by the minute."""

    priority = "LOWEST"

    def before_train(self, runner: Any) -> None:
        _describe(runner, "training", runner.train_dataloader.dataset)
        self._start(runner, "Training", runner.iter, runner.max_iters, "step")

    def before_test(self, runner: Any) -> None:
        _describe(runner, "test", runner.test_dataloader.dataset)
        self._start(runner, "Testing", 0, len(runner.test_dataloader), "batch")

    def _start(self, runner: Any, title: str, done: int, total: int, unit: str) -> None:
        self.style = dict(initial=done, total=total, unit=unit)
        self.bar = tqdm(desc=title, leave=False, disable=bool(runner.rank) or None, **self.style)
        self.title, self.done = title, done
        self.began = self.reported = time.monotonic()
        self.losses: deque[float] = deque(maxlen=_LOSSES_AVERAGED)

    def after_train_iter(
        self, runner: Any, batch_idx: int, data_batch: Any = None, outputs: Any = None
    ) -> None:
        self.losses.append(runner.message_hub.log_scalars["train/loss"].current())
        self._advance(f"epoch {runner.epoch + 1}, loss {fmean(self.losses):.3f}")

    def after_test_iter(self, runner: Any, *args: Any, **kwargs: Any) -> None:
        self._advance("")

    def _advance(self, status: str) -> None:
        self.done += 1
        self.bar.set_postfix_str(status, refresh=False)
        self.bar.update()
        now, last = time.monotonic(), self.done == self.style["total"]
        if last:
            self.bar.close()
        if last or (self.bar.disable and now - self.reported >= _SECONDS_BETWEEN_LINES):
            self.reported = now
            shown = dict(prefix=self.title, postfix=status, ncols=0, **self.style)
            logger.info("%s", tqdm.format_meter(self.done, elapsed=now - self.began, **shown))

    def after_val_epoch(self, runner: Any, metrics: dict | None = None) -> None:
        figures = {name: x for name, x in (metrics or {}).items() if isinstance(x, float)}
        names = [name for name in _HEADLINES if name in figures] or figures
        cells = ", ".join(f"{name} {figures[name]:.4g}" for name in names)
        logger.info("Validation after step %d: %s", runner.iter, cells)


def _describe(runner: Any, purpose: str, dataset: Any) -> None:
    while hasattr(dataset, "dataset"):  # one that repeats it
        dataset = dataset.dataset
    classes = getattr(dataset, "metainfo", {}).get("classes") or ()
    place = f" in {root}" if (root := getattr(dataset, "data_root", None)) else ""
    names = f"; classes: {', '.join(classes)}" if classes else ""
    logger.info("Data: %d %s images%s%s", len(dataset), purpose, place, names)
    if census := getattr(dataset, "census", None):
        logger.info("%s", census)
    logger.info("The full log is %s", runner.logger.log_file)

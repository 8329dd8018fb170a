"""`mmir bench --work train`: real training runs, plain and tuned, taking turns epoch by epoch.

Each run has its own process, so that they share no random stream, allocator or compiled code. A
turn is a whole epoch, so that no loader reads ahead during another run's turn.
"""

import multiprocessing
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, redirect_stdout
from multiprocessing.connection import Connection
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, NamedTuple

import torch
from tqdm import trange

import mmir_plugin
from mmir_plugin.apis import runs
from mmir_plugin.bench.subject import UNTRAINED
from mmir_plugin.data.synthetic import write_infrared_scenes
from mmir_plugin.data.synthetic_faces import write_face_scenes
from mmir_plugin.errors import InputError
from mmir_plugin.nn.hardware import choose_device
from mmir_plugin.toolbox.configs import load_config

if TYPE_CHECKING:
    from mmengine import Config

TUNED_PATHS: dict[str, dict[str, bool]] = {
    "compiled": {},
    "no-bfloat16": dict(bfloat16=False),
    "no-compiler": dict(compile=False),
    "neither": dict(bfloat16=False, compile=False),
}
LOSS_TOLERANCE = 0.1
"""The share by which an epoch's mean loss may differ from the plain run's."""

_TIMED_EPOCHS = 2  # after the first, which holds the start-up
_FEWEST_STEPS = {"cpu": 3, "cuda": 6}  # compiling takes three steps, and recording graphs more


class Epoch(NamedTuple):
    seconds: float
    losses: list[float]


def bench_training(
    model_name: str,
    *,
    device: str = "cpu",
    steps: int = 20,
    batch_size: int | None = None,
    paths: Sequence[str] = (),
    options: Mapping[str, Any] | None = None,
) -> dict[str, Any]:
    """Trains the paper's config for three epochs on drawn scenes, and times the last two.

    Args:
        steps: In an epoch.
        batch_size: By default the paper's.
        paths: Which of `TUNED_PATHS` run beside the plain one. By default, the one that a long
            run takes: for a detector on a CPU, that is without the compiler.
        options: Changes to the config, as `--cfg-options` makes them.
    """
    chosen = choose_device(device)
    if model_name not in UNTRAINED:
        raise InputError(f"Training is timed for {', '.join(UNTRAINED)}, not for {model_name}.")
    if not set(paths) <= set(TUNED_PATHS):
        raise InputError(f"The fast paths are {', '.join(TUNED_PATHS)}, not {list(paths)}.")
    if steps < (fewest := _FEWEST_STEPS[chosen.type]):
        raise InputError(f"--steps must be at least {fewest}, for the first epoch to compile.")
    if batch_size is not None and batch_size < 1:
        raise InputError(f"The batch size must be at least 1, not {batch_size}.")

    config = load_config(UNTRAINED[model_name], options)
    uncompiled = chosen.type == "cpu" and config.default_scope == "mmdet"
    paths = paths or ["no-compiler" if uncompiled else "compiled"]
    batch_size = batch_size or config.train_dataloader.batch_size
    with TemporaryDirectory() as folder:
        _use_drawn_scenes(config, Path(folder, "scenes"), steps * batch_size)
        _train_briefly(config, batch_size)
        epochs = _take_turns(config, ["plain", *dict.fromkeys(paths)], chosen, Path(folder))
    figures = {name: compare(run, epochs["plain"]) for name, run in epochs.items()}
    return {
        "device": torch.cuda.get_device_name(chosen) if chosen.type == "cuda" else "cpu",
        "threads": torch.get_num_threads(),
        "batch": batch_size,
        "steps_timed": _TIMED_EPOCHS * steps,
        "paths": figures,
        "failed": not all(path["agrees"] for path in figures.values()),
    }


def compare(run: Sequence[Epoch], plain: Sequence[Epoch]) -> dict[str, Any]:
    """`start_up_seconds` is how much longer the first epoch took than a later one."""

    def epoch_seconds(epochs: Sequence[Epoch]) -> float:
        return fmean(epoch.seconds for epoch in epochs[1:])

    difference = max(
        abs(fmean(ours.losses) / fmean(theirs.losses) - 1)
        for ours, theirs in zip(run, plain, strict=True)
    )
    return {
        "seconds_a_step": epoch_seconds(run) / len(run[-1].losses),
        "times_plain": epoch_seconds(plain) / epoch_seconds(run),
        "start_up_seconds": max(run[0].seconds - epoch_seconds(run), 0.0),
        "first_loss": fmean(run[0].losses),
        "last_loss": fmean(run[-1].losses),
        "difference": difference,
        "agrees": difference <= LOSS_TOLERANCE,
    }


def _use_drawn_scenes(config: Config, folder: Path, count: int) -> None:
    """At the size of IRSTD-1k's frames, or of the detector's input."""
    loader = config.train_dataloader
    if config.default_scope == "mmseg":
        write_infrared_scenes(folder, train=count, test=1, size=512, seed=0)
        loader.dataset.data_root = str(folder)
    else:
        write_face_scenes(folder, train=count, test=0, size=640, seed=0)
        loader.dataset = dict(
            type="MMIRCocoDataset",
            data_root=str(folder),
            ann_file="train.json",
            data_prefix=dict(img="images"),
            pipeline=loader.dataset.pipeline,
        )


def _train_briefly(config: Config, batch_size: int) -> None:
    config.train_dataloader.batch_size = batch_size
    config.train_cfg.max_epochs = 1 + _TIMED_EPOCHS
    config.val_dataloader = config.val_evaluator = config.val_cfg = None
    config.default_hooks.checkpoint = None
    config.randomness, config.log_level = dict(seed=0), "ERROR"


def _take_turns(
    config: Config, names: Sequence[str], device: torch.device, folder: Path
) -> dict[str, list[Epoch]]:
    context = multiprocessing.get_context("spawn")
    epochs: dict[str, list[Epoch]] = {name: [] for name in names}
    with ExitStack() as stack:
        lines = {}
        for name in names:
            lines[name], theirs = context.Pipe()
            settings = config.to_dict() | {"work_dir": str(folder / name)}
            process = context.Process(target=_run, args=(settings, name, device, theirs))
            process.start()
            theirs.close()
            stack.callback(process.join)
            stack.callback(lines[name].close)  # which ends the run
            _receive(lines[name], name)  # it is built, and idle
        for _ in trange(config.train_cfg.max_epochs, desc="Training", unit="epoch", disable=None):
            for name, line in lines.items():
                line.send("go")
                epochs[name].append(_receive(line, name))
    return epochs


def _receive(line: Connection, name: str) -> Any:
    try:
        message = line.recv()
    except EOFError:
        raise InputError(
            f"The {name} run ended early. If no error is shown above, it ran out of memory: "
            "lower the batch size."
        ) from None
    if isinstance(message, InputError):
        raise message
    return message


def _run(settings: dict[str, Any], name: str, device: torch.device, line: Connection) -> None:
    """A process's whole work. It trains an epoch whenever it is told to, until the line closes."""
    multiprocessing.set_start_method(None, force=True)  # as in a process that a user starts
    from mmengine import Config
    from mmengine.hooks import Hook
    from mmengine.registry import HOOKS

    @HOOKS.register_module()
    class MMIRTurnsHook(Hook):
        priority = "LOWEST"

        def before_train(self, runner: Any) -> None:
            self._hand_over(None)

        def after_train_iter(self, runner: Any, *args: Any, **kwargs: Any) -> None:
            self.losses.append(kwargs["outputs"]["loss"].detach().clone())

        def after_train_epoch(self, runner: Any) -> None:
            losses = torch.stack(self.losses).tolist()  # which waits for a GPU to finish
            self._hand_over(Epoch(time.perf_counter() - self.start, losses))

        def _hand_over(self, epoch: Epoch | None) -> None:
            line.send(epoch)
            line.recv()
            self.losses: list[torch.Tensor] = []
            self.start = time.perf_counter()

    mmir_plugin.register()
    config = Config(settings)
    config.default_hooks.turns = dict(type=MMIRTurnsHook.__name__)
    config.tuning = TUNED_PATHS.get(name, {})
    try:
        with redirect_stdout(sys.stderr):
            runs.train(config, device=str(device), plain=name == "plain", fast=name != "plain")
    except InputError as error:
        line.send(error)
    except EOFError, ConnectionError:
        pass  # the timing is over

"""`mmir bench`."""

import argparse
from collections.abc import Iterator
from typing import Any

from mmir_plugin.cli.options import add_command
from mmir_plugin.errors import InputError

_CELLS = {
    "milliseconds": "{:7.2f} ms",
    "frames_per_second": "{:6.1f} a second",
    "times_plain": "{:5.2f} x plain",
    "share_of_matrix_rate": "{:.2f} of the matrix rate",
    "difference": "differs by {:.0e}",
    "graphs": "{} CUDA graphs",
}


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "bench", _bench)
    parser.add_argument(
        "model",
        nargs="?",
        default="mdafnet",
        metavar="MODEL",
        help="a checkpoint, or untrained: a config, mdafnet (default), sfe-detr or rtdetr-r18",
    )
    parser.add_argument(
        "--work",
        nargs="+",
        choices=["network", "predict", "score", "train"],
        default=["network"],
        help="the network alone (default), `mmir predict`, `mmir score irstd` or training",
    )
    parser.add_argument("--device", default="cpu", help="as in cpu (default) or cuda:0")
    parser.add_argument(
        "--batch", type=int, nargs="+", default=[1], help="for the network alone (default: 1)"
    )
    parser.add_argument("--train-batch", type=int, metavar="BATCH", help="default: the paper's")
    parser.add_argument(
        "--paths",
        nargs="+",
        default=[],
        metavar="PATH",
        help="of training: compiled, no-compiler, no-bfloat16, neither (default: a long run's)",
    )
    parser.add_argument("--frames", type=int, help="to predict (default: 40) or score (200)")
    parser.add_argument("--rounds", type=int, help="default: network 10, predict 3, score 5")
    parser.add_argument("--steps", type=int, default=20, help="of training (default: %(default)s)")


def _bench(options: argparse.Namespace) -> dict[str, Any]:
    """Time each fast path beside the plain one. Fails if their answers disagree."""
    from mmir_plugin.packages import require

    counts = {name: getattr(options, name) for name in ("frames", "rounds", "steps")}
    for name, count in (counts | {"batch": min(options.batch)}).items():
        if count is not None and count < 1:
            raise InputError(f"--{name} must be at least 1, not {count}.")
    require("torch")
    results = dict(_results(options))
    failed = any(result.get("failed") for result in results.values())
    shown = results if options.json else {title: _text(result) for title, result in results.items()}
    return {"model": options.model, **shown, "failed": failed}


def _results(options: argparse.Namespace) -> Iterator[tuple[str, dict[str, Any]]]:
    from mmir_plugin.bench.network import bench_network
    from mmir_plugin.bench.prediction import bench_prediction
    from mmir_plugin.bench.scoring import bench_scoring

    model, device = options.model, options.device
    rounds = {"rounds": options.rounds} if options.rounds else {}
    frames = {"frames": options.frames} if options.frames else {}
    if "network" in options.work:
        for batch in options.batch:
            title = "network" if batch == 1 else f"network, batch {batch}"
            yield title, bench_network(model, device=device, batch=batch, **rounds)
    if "predict" in options.work:
        yield "predict", bench_prediction(model, device=device, **frames, **rounds)
    if "score" in options.work:
        yield "score", bench_scoring(**frames, **rounds)
    if "train" in options.work:
        from mmir_plugin.bench.training import bench_training

        yield (
            "train",
            bench_training(
                model,
                device=device,
                steps=options.steps,
                batch_size=options.train_batch,
                paths=options.paths,
            ),
        )


def _text(result: dict[str, Any]) -> str:
    """A line of what was measured, then a line for each path."""
    paths = result.get("paths", {})
    facts = [
        _cell(name, value) for name, value in result.items() if name not in ("paths", "failed")
    ]
    width = max(map(len, paths), default=0)
    rows = [
        "   ".join([name.ljust(width), *(_cell(*figure) for figure in figures.items())]).rstrip()
        for name, figures in paths.items()
    ]
    return "\n".join([", ".join(facts), *rows])


def _cell(name: str, value: Any) -> str:
    if name == "agrees":
        return "" if value else "DISAGREES"
    shown = f"{value:.4g}" if isinstance(value, float) else value
    return _CELLS[name].format(value) if name in _CELLS else f"{name} {shown}"

"""`mmir summary`, `mmir convert`, `mmir export` and `mmir bench`."""

import argparse
from pathlib import Path
from typing import Any

from mmir_plugin.cli.options import add_command, add_config


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "summary", _summary)
    add_config(parser)
    parser.add_argument("--size", type=int, help="the input's side (default: the paper's)")

    parser = add_command(commands, "convert", _convert)
    parser.add_argument("source", type=Path, metavar="THEIRS")
    parser.add_argument("out", type=Path, metavar="OUT.pth")

    parser = add_command(commands, "export", _export)
    parser.add_argument("model", metavar="MODEL", help="a checkpoint")
    parser.add_argument("out", type=Path, metavar="OUT.onnx")
    parser.add_argument("--config", help="for a model with parts that are not ours")
    parser.add_argument(
        "--queries", type=int, help="detector only: the most objects that one image can yield"
    )

    parser = add_command(commands, "bench", _bench)
    parser.add_argument(
        "model",
        nargs="?",
        default="mdafnet",
        metavar="MODEL",
        help="a checkpoint, or untrained: mdafnet (default), sfe-detr or rtdetr-r18",
    )
    parser.add_argument("--rounds", type=int, default=10, help="default: %(default)s")


def _bench(options: argparse.Namespace) -> dict[str, Any]:
    """Time each way of running a network on the CPU, beside the plain way."""
    from mmir_plugin.apis.configs import require

    require("torch")
    from mmir_plugin.apis.bench import bench

    result = bench(options.model, rounds=options.rounds)
    if options.json:
        return result
    cells = {
        "milliseconds": "{:6.0f} ms",
        "times_plain": "{:.2f} x plain",
        "share_of_matrix_rate": "{:.2f} of the matrix rate",
        "difference": "differs by {:.0e}",
    }
    return result | {
        name: "   ".join(cells[figure].format(value) for figure, value in figures.items())
        for name, figures in result["paths"].items()
    }


def _summary(options: argparse.Namespace) -> dict[str, Any]:
    """Count a model's parameters and operations."""
    from mmir_plugin.apis.summary import summarize_config

    return summarize_config(options.config, options.cfg_options, options.size)


def _convert(options: argparse.Namespace) -> dict[str, Any]:
    """Turn the MDAFNet authors' checkpoint, or transformers' RT-DETR-R18, into ours."""
    from mmir_plugin.apis.convert import convert

    return {"config": convert(options.source, options.out), "checkpoint": str(options.out)}


def _export(options: argparse.Namespace) -> dict[str, Any]:
    """Write a checkpoint as an ONNX file, and check the file against it."""
    from mmir_plugin.apis.export import export

    return export(options.model, options.out, config=options.config, queries=options.queries)

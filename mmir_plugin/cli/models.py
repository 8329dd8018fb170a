"""`mmir summary` and `mmir convert`."""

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


def _summary(options: argparse.Namespace) -> dict[str, Any]:
    """Count a model's parameters and operations."""
    from mmir_plugin.apis.summary import summarize_config

    return summarize_config(options.config, options.cfg_options, options.size)


def _convert(options: argparse.Namespace) -> dict[str, Any]:
    """Turn the MDAFNet authors' checkpoint, or transformers' RT-DETR-R18, into ours."""
    from mmir_plugin.apis.convert import convert

    return {"config": convert(options.source, options.out), "checkpoint": str(options.out)}

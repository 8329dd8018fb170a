"""`mmir report`."""

import argparse
from pathlib import Path
from typing import Any

from mmir_plugin.cli.options import add_command, add_overwrite


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "report", _report)
    parser.add_argument(
        "runs",
        nargs="+",
        type=_named_run,
        metavar="[NAME=]RUN_DIR",
        help="a folder written by --report; runs of the same NAME are seeds",
    )
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    add_overwrite(parser)


def _named_run(argument: str) -> tuple[str, str]:
    """Names and folders may both hold an equals sign, so the folder that exists decides."""
    if Path(argument).is_dir() or "=" not in argument:
        return str(Path(argument)), argument
    cuts = [index for index, letter in enumerate(argument) if letter == "="]
    cut = next((index for index in cuts if Path(argument[index + 1 :]).is_dir()), cuts[0])
    folder = argument[cut + 1 :]
    # A shell leaves the ~ of NAME=~/run alone, unless NAME could be a variable's.
    return argument[:cut] or folder, str(Path(folder).expanduser())


def _report(options: argparse.Namespace) -> dict[str, Any]:
    """Set the reports of several runs or methods side by side. Needs no toolbox."""
    from mmir_plugin.apis.reports import compare

    return {"report": str(compare(options.runs, options.out, overwrite=options.overwrite))}

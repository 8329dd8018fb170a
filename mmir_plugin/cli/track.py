"""`mmir track`."""

import argparse
import math
from pathlib import Path
from typing import Any

from mmir_plugin.cli.options import add_command, add_overwrite
from mmir_plugin.cli.searching import add_model, add_search, chosen_model


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "track", _track)
    add_model(parser)
    parser.add_argument(
        "sources",
        nargs="+",
        metavar="SOURCE",
        help="a video, a stack, a folder of frames, a stream's URL, a camera's number, or -",
    )

    output = parser.add_argument_group("what to write")
    output.add_argument("--out", type=Path, required=True, metavar="DIR", help="for the results")
    add_overwrite(output)
    output.add_argument("--no-overlays", action="store_true", help="no video")

    source = parser.add_argument_group("how to read the source")
    source.add_argument(
        "--raw",
        nargs=2,
        metavar=("WIDTHxHEIGHT", "TYPE"),
        help="of the frames on standard input: uint8, uint16, uint16be, int16, float32 or rgb24",
    )
    source.add_argument("--fps", type=float, help="gives times to frames that have none")
    source.add_argument(
        "--every-frame", action="store_true", help="make a live source wait, and drop nothing"
    )
    source.add_argument(
        "--give-up",
        type=float,
        default=math.inf,
        metavar="SECONDS",
        help="stop trying a lost stream or camera after this long (default: never)",
    )
    add_search(parser)


def _track(options: argparse.Namespace) -> dict[str, Any]:
    """Follow targets through video, and report those that prove real."""
    from mmir_plugin.apis.track import track

    return track(
        chosen_model(options),
        options.sources,
        options.out,
        overlays=not options.no_overlays,
        overwrite=options.overwrite,
        raw=options.raw,
        fps=options.fps,
        every_frame=options.every_frame,
        give_up=options.give_up,
    )

"""`mmir predict`."""

import argparse
from pathlib import Path
from typing import Any

from mmir_plugin.cli.options import add_command, add_overwrite
from mmir_plugin.cli.searching import add_model, add_search, chosen_model


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "predict", _predict)
    add_model(parser)
    parser.add_argument(
        "inputs", nargs="+", type=Path, metavar="INPUT", help="an image, a folder or a video"
    )

    output = parser.add_argument_group("what to write")
    output.add_argument("--out", type=Path, required=True, metavar="DIR", help="for the results")
    add_overwrite(output)
    output.add_argument(
        "--probabilities", action="store_true", help="infrared only: 16-bit probability maps too"
    )
    output.add_argument(
        "--coco", type=Path, metavar="ANNOTATIONS.json", help="COCO results too, with these ids"
    )
    output.add_argument(
        "--labels", choices=["yolo", "labelme"], help="a data set too, to correct and to train on"
    )
    output.add_argument("--no-overlays", action="store_true", help="no pictures and no video")
    add_search(parser)


def _predict(options: argparse.Namespace) -> dict[str, Any]:
    """Find targets or faces in images, folders and videos."""
    from mmir_plugin.apis.predict import predict

    return predict(
        chosen_model(options),
        options.inputs,
        options.out,
        probabilities=options.probabilities,
        overlays=not options.no_overlays,
        coco=options.coco,
        labels=options.labels,
        overwrite=options.overwrite,
    )

"""`mmir predict`."""

import argparse
from pathlib import Path
from typing import Any

from mmir_plugin.cli.options import add_command, add_overwrite


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "predict", _predict)
    parser.add_argument(
        "model", metavar="MODEL", help="a name from `mmir models`, a checkpoint or an export"
    )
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
    output.add_argument("--no-overlays", action="store_true", help="no pictures and no video")

    search = parser.add_argument_group("what to find")
    search.add_argument("--threshold", type=float, help="in 0..1 (default: the model's)")
    search.add_argument(
        "--polarity",
        choices=["white-hot", "black-hot"],
        default="white-hot",
        help="whether hot things are bright (default) or dark",
    )
    search.add_argument(
        "--tile", type=int, metavar="SIDE", help="0 for no tiles (default: tile large images)"
    )
    search.add_argument(
        "--queries", type=int, metavar="N", help="detector only: the most objects in one tile"
    )
    search.add_argument(
        "--range",
        type=float,
        nargs=2,
        metavar=("LOW", "HIGH"),
        help="the pixel values that become black and white (default: the model's rule)",
    )

    network = parser.add_argument_group("how to run the network")
    network.add_argument("--device", help="as in cpu or cuda:0")
    network.add_argument("--runtime", choices=["onnxruntime", "openvino"], help="for an export")
    network.add_argument("--config", help="for a checkpoint with parts of your own")
    network.add_argument(
        "--plain", action="store_true", help="float32 throughout, and a checkpoint's trainable form"
    )
    network.add_argument(
        "--fast", action="store_true", help="the fast path (default: for long jobs on a CPU)"
    )


def _predict(options: argparse.Namespace) -> dict[str, Any]:
    """Find targets or faces in images, folders and videos."""
    from mmir_plugin.apis.model import load_model
    from mmir_plugin.apis.predict import predict

    model = load_model(
        options.model,
        config=options.config,
        device=options.device,
        runtime=options.runtime,
        queries=options.queries,
        plain=options.plain,
        fast=options.fast,
        threshold=options.threshold,
        tile=options.tile,
        value_range=options.range,
        polarity=options.polarity,
    )
    return predict(
        model,
        options.inputs,
        options.out,
        probabilities=options.probabilities,
        overlays=not options.no_overlays,
        coco=options.coco,
        overwrite=options.overwrite,
    )

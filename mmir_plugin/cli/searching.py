"""The options with which `predict` and `track` choose and run a model."""

import argparse
from pathlib import Path
from typing import Any


def add_model(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model", metavar="MODEL", help="a name from `mmir models`, a checkpoint or an export"
    )


def add_search(parser: argparse.ArgumentParser) -> None:
    search = parser.add_argument_group("what to find")
    search.add_argument("--threshold", type=float, help="in 0..1 (default: the model's)")
    search.add_argument(
        "--polarity",
        choices=["white-hot", "black-hot"],
        default="white-hot",
        help="whether hot things are bright (default) or dark",
    )
    search.add_argument(
        "--ignore", type=Path, metavar="MASK.png", help="report nothing where this picture is white"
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


def chosen_model(options: argparse.Namespace) -> Any:
    from mmir_plugin.apis.model import load_model

    return load_model(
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
        ignore=options.ignore,
    )

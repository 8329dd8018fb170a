"""`mmir models`, `mmir summary`, `mmir convert` and `mmir export`."""

import argparse
from pathlib import Path
from typing import Any

from mmir_plugin.cli.options import add_command, add_config, add_overwrite


def add_commands(commands: Any) -> None:
    add_command(commands, "models", _models)

    parser = add_command(commands, "summary", _summary)
    add_config(parser)
    parser.add_argument("--size", type=int, help="the input's side (default: the paper's)")

    parser = add_command(commands, "convert", _convert)
    parser.add_argument("source", type=Path, metavar="THEIRS")
    parser.add_argument("out", type=Path, metavar="OUT.pth")

    parser = add_command(commands, "export", _export)
    parser.add_argument("model", metavar="MODEL", help="a checkpoint or a shipped model")
    parser.add_argument("out", type=Path, metavar="OUT", help="NAME.onnx, or NAME.safetensors")
    add_overwrite(parser)
    parser.add_argument("--config", help="for a model with parts that are not ours")
    parser.add_argument(
        "--queries", type=int, help="detector only: the most objects that one image can yield"
    )


def _models(options: argparse.Namespace) -> dict[str, Any]:
    """List the trained models that come with the package."""
    from mmir_plugin.zoo import shipped

    models = {name: shipped.describe(name) for name in shipped.NAMES}
    return models if options.json else {name: _about(**model) for name, model in models.items()}


def _about(*, classes: list[str], scores: dict[str, float], **facts: Any) -> str:
    return (
        "Finds {finds}.\n"
        "{task}: {classes}; {megabytes:.0f} MB\n"
        "Trained on {data}; terms: {terms}\n"
        "On its test list: {scores}"
    ).format(
        classes=", ".join(classes),
        scores=", ".join(f"{name} {score}" for name, score in scores.items()),
        **facts,
    )


def _summary(options: argparse.Namespace) -> dict[str, Any]:
    """Count a model's parameters and operations."""
    from mmir_plugin.apis.summary import summarize_config

    return summarize_config(options.config, options.cfg_options, options.size)


def _convert(options: argparse.Namespace) -> dict[str, Any]:
    """Turn the MDAFNet authors' checkpoint, or transformers' RT-DETR-R18, into ours."""
    from mmir_plugin.apis.convert import convert

    return {"config": convert(options.source, options.out), "checkpoint": str(options.out)}


def _export(options: argparse.Namespace) -> dict[str, Any]:
    """Write a checkpoint as ONNX, checked against it, or as small packed weights."""
    from mmir_plugin.apis.export import export

    return export(
        options.model,
        options.out,
        config=options.config,
        queries=options.queries,
        overwrite=options.overwrite,
    )

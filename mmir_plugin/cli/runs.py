"""`mmir train`, `mmir test`, `mmir outlines` and `mmir demo`."""

import argparse
import os
from pathlib import Path
from typing import Any

from mmir_plugin.cli.options import add_command, add_config, add_overwrite, add_protocol, add_report
from mmir_plugin.errors import InputError


def add_commands(commands: Any) -> None:
    parser = add_command(commands, "demo", _demo)
    parser.add_argument(
        "model",
        nargs="?",
        choices=["mdafnet", "sfe-detr"],
        help="default: mdafnet, or sfe-detr where only MMDetection is installed",
    )
    parser.add_argument("--out", type=Path, metavar="DIR", help="default: work_dirs/demo/MODEL")

    parser = add_command(commands, "outlines", _outlines)
    parser.add_argument("root", type=Path, metavar="DATA_ROOT")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    add_overwrite(parser)

    parser = add_command(commands, "train", _train)
    _add_run_options(parser)
    parser.add_argument(
        "--resume",
        nargs="?",
        const="auto",
        metavar="CHECKPOINT",
        help="go on from the work folder's newest whole checkpoint, or from the one given",
    )
    parser.add_argument("--epochs", type=int, help="the run's length, which its schedule follows")
    parser.add_argument(
        "--val-share",
        type=float,
        metavar="SHARE",
        help="validate on this share of the training list, and keep the best",
    )
    parser.add_argument(
        "--shares", type=float, nargs="+", help="of each --data-root in training (default: equal)"
    )
    parser.add_argument(
        "--auto-scale-lr", action="store_true", help="scale the rate with the total batch size"
    )
    parser.add_argument("--plain", action="store_true", help="train in eager float32, untuned")
    parser.add_argument(
        "--fast", action="store_true", help="take the fast path even in a short run, or on a GPU"
    )

    parser = add_command(commands, "test", _test)
    _add_run_options(parser)
    parser.add_argument("checkpoint")
    parser.add_argument(
        "--out",
        metavar="DIR",
        help="save the predictions and scores here; a .pkl name gets mmdet's dump",
    )
    parser.add_argument("--show-dir", metavar="DIR", help="save pictures of the results here")
    parser.add_argument("--threshold", type=float, help="infrared only (default: the model's)")
    parser.add_argument(
        "--tile", type=int, metavar="SIDE", help="infrared only: the tiles' side, or 0 for none"
    )
    parser.add_argument("--tta", action="store_true", help="average over flipped views")
    parser.add_argument("--plain", action="store_true", help="run the trainable form, unfused")
    add_protocol(parser)
    add_report(parser)
    parser.add_argument(
        "--heatmap",
        nargs="?",
        type=int,
        const=12,
        metavar="IMAGES",
        help="with --report or --show-dir, draw where the detector looks (in %(const)s images)",
    )


def _add_run_options(parser: argparse.ArgumentParser) -> None:
    add_config(parser)
    parser.add_argument(
        "--data-root",
        action="append",
        default=[],
        metavar="DIR",
        help="the data set's folder. Given again, a further infrared set to train on",
    )
    parser.add_argument("--work-dir", metavar="DIR", help="where logs and checkpoints go")
    parser.add_argument(
        "--device", help="cpu, cuda, cuda:N or mps; by default cuda if there is one, or else cpu"
    )
    parser.add_argument(
        "--size",
        type=int,
        metavar="SIDE",
        help="a detector's input, or an infrared model's training crops",
    )
    parser.add_argument("--amp", action="store_true", help="use mixed precision")
    parser.add_argument("--verbose", action="store_true", help="show the whole log")
    parser.add_argument("--seed", type=int, help="the random seed")
    parser.add_argument(
        "--deterministic", action="store_true", help="with --seed, repeat a run exactly"
    )
    parser.add_argument("--launcher", choices=["none", "pytorch", "slurm", "mpi"], default="none")
    parser.add_argument("--local_rank", "--local-rank", default="0", help=argparse.SUPPRESS)


def _config(options: argparse.Namespace) -> Any:
    from mmir_plugin.toolbox.configs import load_config

    os.environ.setdefault("LOCAL_RANK", options.local_rank)
    flags = {
        "launcher": options.launcher,
        "work_dir": options.work_dir,
        "randomness.seed": options.seed,
    }
    overrides = options.cfg_options | {key: flag for key, flag in flags.items() if flag is not None}
    config = load_config(options.config, overrides, next(iter(options.data_root), None))
    if options.deterministic:
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        config.randomness = {"seed": None, **config.get("randomness", {}), "deterministic": True}
    return config


def _outlines(options: argparse.Namespace) -> dict[str, Any]:
    """Show the outlines that an infrared model would learn from a set's boxes and points."""
    from mmir_plugin.apis.outlines import write_outlines

    return write_outlines(options.root, options.out, overwrite=options.overwrite)


def _train(options: argparse.Namespace) -> dict[str, Any]:
    """Train a model. The config chooses the toolbox."""
    from mmir_plugin.apis.runs import train

    work_dir = train(
        _config(options),
        device=options.device,
        resume=options.resume,
        amp=options.amp,
        auto_scale_lr=options.auto_scale_lr,
        val_share=options.val_share,
        plain=options.plain,
        fast=options.fast,
        epochs=options.epochs,
        more_roots=options.data_root[1:],
        shares=options.shares,
        size=options.size,
        verbose=options.verbose,
    )
    return {"work_dir": str(work_dir)}


def _test(options: argparse.Namespace) -> dict[str, Any]:
    """Score a checkpoint on the config's test set."""
    from mmir_plugin.apis.runs import test

    if options.data_root[1:]:
        raise InputError("Test on one --data-root at a time.")
    return test(
        _config(options),
        options.checkpoint,
        device=options.device,
        out=options.out,
        show_dir=options.show_dir,
        tta=options.tta,
        amp=options.amp,
        plain=options.plain,
        protocol=options.protocol,
        report=options.report,
        report_name=f"{Path(options.config).stem}, {Path(options.checkpoint).stem}",
        heatmaps=options.heatmap,
        threshold=options.threshold,
        tile=options.tile,
        overwrite=options.overwrite,
        size=options.size,
        verbose=options.verbose,
    )


def _demo(options: argparse.Namespace) -> dict[str, Any]:
    """Draw scenes, train on some and find the targets in the rest. Needs no data."""
    from mmir_plugin.apis.demo import demo

    return demo(options.model, options.out)

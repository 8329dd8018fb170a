"""`mmir score`."""

import argparse
from pathlib import Path
from typing import Any

from mmir_plugin.cli.options import add_command, add_protocol, add_report


def add_commands(commands: Any) -> None:
    purpose = "Score any method's predictions. Needs no toolbox."
    score = commands.add_parser("score", help=purpose, description=purpose)
    benchmarks = score.add_subparsers(required=True, metavar="BENCHMARK")

    parser = add_command(benchmarks, "irstd", _irstd)
    parser.add_argument("predictions", type=Path, metavar="PRED_DIR")
    parser.add_argument("--data-root", type=Path, required=True, metavar="DIR")
    parser.add_argument(
        "--split", default="test", metavar="LIST", help="a list file, or test (default) or train"
    )
    parser.add_argument("--lists", metavar="DIR", help="the data set's sub-folder of lists")
    parser.add_argument("--threshold", type=float, default=0.5, help="default: %(default)s")
    parser.add_argument(
        "--missing-masks",
        choices=["error", "empty"],
        default="error",
        help="what a frame without a mask file means (default: %(default)s)",
    )
    add_protocol(parser)
    add_report(parser)

    parser = add_command(benchmarks, "video", _video)
    parser.add_argument("results", type=Path, metavar="RESULTS.jsonl", help="of track or predict")
    parser.add_argument(
        "--labels", type=Path, required=True, metavar="DIR", help="NAME.txt labels the clip NAME"
    )
    add_report(parser)

    parser = add_command(benchmarks, "wider", _wider)
    parser.add_argument("predictions", type=Path, metavar="PRED_DIR")
    parser.add_argument(
        "--ground-truth", type=Path, required=True, metavar="DIR", help="eval_tools/ground_truth"
    )
    parser.add_argument(
        "--partial", action="store_true", help="score only the images that have a file"
    )
    add_report(parser)
    parser.add_argument(
        "--data-root", type=Path, metavar="DIR", help="the data set, for the report's pictures"
    )

    parser = add_command(benchmarks, "boxes", _boxes)
    parser.add_argument(
        "predictions", type=Path, metavar="PREDICTIONS", help="COCO results, or a results.jsonl"
    )
    truth = parser.add_mutually_exclusive_group(required=True)
    truth.add_argument("--annotations", type=Path, metavar="COCO.json")
    truth.add_argument("--data-root", type=Path, metavar="DIR", help="a data set's folder")
    parser.add_argument("--split", default="test", help="with --data-root (default: %(default)s)")
    parser.add_argument(
        "--partition",
        choices=["published", "paper"],
        default="published",
        help="SCUT-HEAD's own lists (default), or a pooled 70/10/20",
    )
    parser.add_argument(
        "--zero-based", action="store_true", help="the VOC set counts pixels from 0, not from 1"
    )
    add_report(parser)
    parser.add_argument(
        "--images", type=Path, metavar="DIR", help="a COCO file's images, for the report's pictures"
    )


def _irstd(options: argparse.Namespace) -> dict[str, Any]:
    """Infrared masks or probability maps: IoU, nIoU, Pd and F1 in percent, Fa per million."""
    from mmir_plugin.apis.score_irstd import score_irstd

    return score_irstd(
        options.predictions,
        options.data_root,
        options.split,
        lists=options.lists,
        protocol=options.protocol,
        threshold=options.threshold,
        missing_masks=options.missing_masks,
        report=options.report,
        overwrite=options.overwrite,
    )


def _video(options: argparse.Namespace) -> dict[str, Any]:
    """Alarms in clips: Pd in percent, false alarms and tracks, delay and breaks."""
    from mmir_plugin.apis.score_video import score_video

    figures = score_video(
        options.results, options.labels, report=options.report, overwrite=options.overwrite
    )
    if options.json or len(figures["clips"]) == 1:
        return figures
    line = (
        "Pd {Pd:5.1f}, false alarms {false_alarms_per_frame:.3f}, false tracks "
        "{false_tracks_per_minute:.1f}, delay {frames_to_first_alarm:g}, breaks {track_breaks:g}"
    )
    each = {f"clip {name!r}": line.format(**x) for name, x in figures["clips"].items()}
    return {name: text.replace("nan", "n/a") for name, text in each.items()} | figures


def _wider(options: argparse.Namespace) -> dict[str, Any]:
    """WIDER FACE submission files: the official Easy, Medium and Hard AP in percent."""
    from mmir_plugin.apis.score_wider import score_wider

    return score_wider(
        options.predictions,
        options.ground_truth,
        partial=options.partial,
        report=options.report,
        overwrite=options.overwrite,
        data_root=options.data_root,
    )


def _boxes(options: argparse.Namespace) -> dict[str, Any]:
    """Detected boxes: the SFE-DETR paper's P, R, mAP50 and AP-s, and COCO's AP, in percent."""
    from mmir_plugin.apis.score_boxes import score_boxes

    return score_boxes(
        options.predictions,
        options.annotations or options.data_root,
        options.split,
        partition=options.partition,
        one_based=not options.zero_based,
        report=options.report,
        overwrite=options.overwrite,
        image_dir=options.images,
    )

"""Scores any method's WIDER FACE submission files."""

import logging
from pathlib import Path
from typing import Any

from tqdm import tqdm

from mmir_plugin.data.results.wider import index_submission, read_detections, read_ground_truth
from mmir_plugin.errors import InputError, listing
from mmir_plugin.metrics.wider import summarize

logger = logging.getLogger(__name__)


def score_wider(
    pred_dir: str | Path,
    ground_truth: str | Path,
    *,
    partial: bool = False,
    report: str | Path | None = None,
    overwrite: bool = False,
    data_root: str | Path | None = None,
) -> dict[str, Any]:
    """Easy, Medium and Hard AP on the validation set; with `partial`, on the images with a file.

    With `report`, also writes a report in that folder, with pictures from under `data_root`.
    """
    images = _validation_images(Path(data_root)) if data_root else {}
    if not Path(pred_dir).is_dir():
        raise InputError(f"{pred_dir} is not a folder: give the one that holds the predictions")
    truth = read_ground_truth(ground_truth)
    paths = index_submission(Path(pred_dir), truth)
    missing = [f"{name}.txt" for name in truth if name not in paths]
    if not paths:
        raise InputError(
            f"{pred_dir} has no file for any validation image. It must hold one for each, "
            f"such as EVENT/{missing[0]}"
        )
    if missing:
        lack = f"{len(missing)} of {len(truth)} images have no file in {pred_dir}"
        if not partial:
            raise InputError(
                f"{lack}. Write one for each, with a count of 0 where nothing was found, "
                f"or score the rest alone with --partial:{listing(missing)}"
            )
        logger.warning("%s, so this score is partial:%s", lack, listing(missing, 5))

    detections, problems = {}, []
    for name, path in tqdm(paths.items(), "Reading", disable=None):
        try:
            detections[name] = read_detections(path)
        except InputError as error:
            problems.append(error)
    if problems:
        raise InputError(
            f"{len(problems)} of {len(paths)} files cannot be read:{listing(problems)}"
        )
    figures = summarize(detections, truth)
    if report:
        from mmir_plugin.report.assess import assess_wider
        from mmir_plugin.report.write import write_report

        run = assess_wider(detections, truth, images)
        figures["report"] = str(
            write_report(str(pred_dir), run, report, [pred_dir], overwrite=overwrite)
        )
    return figures


def _validation_images(root: Path) -> dict[str, Path]:
    images = {path.stem: path for path in root.glob("WIDER_val/images/*/*.[jJ][pP][gG]")}
    if not images:
        raise InputError(f"{root} has no WIDER_val/images: give the folder that holds WIDER_val")
    return images

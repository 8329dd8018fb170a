"""Reports on a test run, and comparisons of reports."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from mmir_plugin.errors import InputError
from mmir_plugin.nested import sections
from mmir_plugin.report.pictures import to_base64
from mmir_plugin.report.rows import group
from mmir_plugin.report.run import FILE, Run, load_run, save_run
from mmir_plugin.report.tables import warning
from mmir_plugin.report.write import PAGE, report_folder, write_rows

if TYPE_CHECKING:
    from mmengine.runner import Runner

logger = logging.getLogger(__name__)


def compare(
    runs: Sequence[tuple[str, str | Path]], out: str | Path, *, overwrite: bool = False
) -> Path:
    """Sets (name, report folder) pairs side by side, and returns the page's path.

    Runs of one name are seeds, unless they were measured differently.
    """
    folders = [Path(folder).resolve() for _, folder in runs]
    if repeated := [folder for folder in folders if folders.count(folder) > 1]:
        raise InputError(f"{repeated[0]} is given twice. Give each run once.")
    if Path(out, FILE).exists():
        raise InputError(f"{out} holds a run's own report. Give --out another folder.")
    rows = group([(name, load_run(Path(folder))) for name, folder in runs])
    if message := warning(rows):
        logger.warning(message)
    with report_folder(out, folders, overwrite=overwrite) as stage:
        write_rows(rows, stage)
    return Path(out, PAGE)


def test_with_report(runner: Runner, name: str, folder: Path, *, tta: bool) -> dict[str, Any]:
    """Runs the test. The main process then writes the report."""
    metrics = [metric for metric in runner.test_evaluator.metrics if hasattr(metric, "assess")]
    if not metrics:
        raise InputError(
            "--report needs IRSTDMetric, SFEDETRMetric or WiderFaceMetric in the config's "
            "test_evaluator. Add the one that fits."
        )
    figures = runner.test()
    if runner.rank == 0:
        run = _merged([metric.assess() for metric in metrics if metric.assess], runner, tta)
        save_run(run, folder)
        write_rows(group([(name, run)]), folder)
    return figures


def _merged(runs: Sequence[Run], runner: Runner, tta: bool) -> Run:
    """The first evaluator's run, with the others' figures and what only the runner knows."""
    if not runs:
        raise InputError("Nothing was scored, so there is no report. See the warnings above.")
    run, *others = runs
    for other in others:
        run.figures |= other.figures
    if tta:
        run.conditions["protocol"] += " with TTA"
    if run.benchmark != "irstd":
        run.conditions["input size"] = _input_size(runner.cfg.test_dataloader)
    for hook in runner.hooks:
        if type(hook).__name__ == "SFEDETRHeatmapHook":
            run.heatmaps = {image: to_base64(picture) for image, picture in hook.pictures.items()}
    return run


def _input_size(loader: dict) -> str:
    """Width x height, of each resizing step in the pipeline."""
    sizes = []
    for step in sections(loader):
        if step.get("type") == "ResizeFrame":
            sizes.append("{1}x{0}".format(*step["size"]))
        elif "Resize" in str(step.get("type")):
            options = (f"{key}={value}" for key, value in step.items() if key != "type")
            sizes.append(f"{step['type']}({', '.join(options)})")
    return " and ".join(sizes) or "native"

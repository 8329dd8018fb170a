"""Writes a report's files."""

import base64
import math
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from mmir_plugin.data.results.folder import staged
from mmir_plugin.metrics import bootstrap
from mmir_plugin.report import FILES, curves, gallery, pictures, tables
from mmir_plugin.report.rows import Row, group
from mmir_plugin.report.run import Run, save_run

PAGE = "report.html"

Inputs = Sequence[str | Path]


def write_report(
    name: str, run: Run, folder: str | Path, inputs: Inputs, *, overwrite: bool = False
) -> Path:
    """One run's page, tables and curves, and the file from which it can be compared later."""
    with report_folder(folder, inputs, overwrite=overwrite) as stage:
        save_run(run, stage)
        write_rows(group([(name, run)]), stage)
    return Path(folder, PAGE)


def report_folder(
    folder: str | Path, inputs: Inputs, *, overwrite: bool
) -> AbstractContextManager[Path]:
    return staged(Path(folder), "report", FILES, inputs, overwrite=overwrite)


def write_rows(rows: Sequence[Row], folder: Path) -> None:
    files = {
        "table.md": tables.markdown(rows).encode(),
        "table.tex": tables.latex(rows).encode(),
        "curves.csv": curves.to_csv(rows).encode(),
        "curves.pdf": curves.plot(rows, curves.curve_names(rows), "pdf"),
        PAGE: _page(rows).encode(errors="replace"),
    }
    for name, content in files.items():
        (folder / name).write_bytes(content)


def _page(rows: Sequence[Row]) -> str:
    templates = Environment(
        loader=PackageLoader(__package__, "templates"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    shown = [row.runs[0] for row in rows]
    return templates.get_template(PAGE).render(
        rows=rows,
        benchmark=shown[0].benchmark,
        warning=tables.warning(rows),
        conditions=tables.conditions(rows),
        legend=tables.legend(rows),
        figures=tables.figures_table(rows),
        sizes=tables.sizes_table(rows),
        clips=[(row.label, tables.clips_table(row.runs[0])) for row in rows],
        bootstrap=bootstrap,
        plots={
            name: base64.b64encode(curves.plot(rows, [name], "svg")).decode()
            for name in curves.curve_names(rows)
        },
        confidences=[
            (row.label, run.confidence)
            for row, run in zip(rows, shown, strict=True)
            if not math.isnan(run.confidence)
        ],
        colours=pictures.COLOURS,
        galleries={kind: gallery.exhibits(rows, kind) for kind in ("missed", "false")},
        mistakes={
            kind: any(len(scene.boxes[kind]) for run in shown for scene in run.scenes)
            for kind in ("missed", "false")
        },
        heatmaps={
            name: [run.heatmaps.get(name) for run in shown]
            for one in shown
            for name in one.heatmaps
        },
    )

"""ROC and precision-recall curves, as a plot and as CSV."""

import csv
import io
from collections.abc import Sequence
from typing import Any

import matplotlib.style
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from mmir_plugin.report.rows import Row

_STYLE = {
    "text.parse_math": False,  # a name with $ in it is not a formula
    "svg.fonttype": "none",  # the browser has fonts for every script
    "svg.hashsalt": "mmir",
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": "0.9",
}
_UNDATED: dict[str, Any] = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
_AXES = {
    "irstd": ("false positives per million pixels", "true positive rate"),
    "video": ("false alarms a frame", "Pd"),
}
_DASHES = ("-", "--", ":", "-.")


def curve_names(rows: Sequence[Row]) -> list[str]:
    return list(dict.fromkeys(name for row in rows for run in row.runs for name in run.curves))


def plot(rows: Sequence[Row], names: Sequence[str], file_type: str) -> bytes:
    """A panel for each named curve, as 'svg' or 'pdf'. A row's seeds share a colour."""
    with matplotlib.style.context(["default", _STYLE]):
        figure = Figure(figsize=(4.6 * len(names), 3.5))
        for axes, name in zip(figure.subplots(1, len(names), squeeze=False)[0], names, strict=True):
            _panel(axes, rows, name)
        handles = [Line2D([], [], **_pen(index)) for index in range(len(rows))]
        legend = figure.legend(
            handles, ["run"] * len(rows), loc="upper center", bbox_to_anchor=(0.5, -0.03)
        )
        legend.set_frame_on(False)
        for text, row in zip(legend.get_texts(), rows, strict=True):
            text.set_text(row.label)  # only now, or a name that starts with _ would be dropped
        file = io.BytesIO()
        figure.savefig(file, format=file_type, bbox_inches="tight", metadata=_UNDATED[file_type])
    return file.getvalue()


def to_csv(rows: Sequence[Row]) -> str:
    file = io.StringIO()
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(["run", "seed", "curve", *(axis.replace(" ", "_") for axis in _axes(rows))])
    for row in rows:
        for seed, run in enumerate(row.runs, start=1):
            for name, points in run.curves.items():
                key = _inert(row.label), seed, _inert(name)
                writer.writerows((*key, f"{x:.8g}", f"{y:.8g}") for x, y in _defined(points).T)
    return file.getvalue()


def _benchmark(rows: Sequence[Row]) -> str:
    return rows[0].runs[0].benchmark


def _axes(rows: Sequence[Row]) -> tuple[str, str]:
    return _AXES.get(_benchmark(rows), ("recall", "precision"))


def _panel(axes: Axes, rows: Sequence[Row], name: str) -> None:
    for index, row in enumerate(rows):
        for run in row.runs:
            x, y = _defined(run.curves.get(name, np.empty((2, 0))))
            marker = "o" if len(set(zip(x, y, strict=True))) == 1 else ""
            axes.plot(x, y, marker=marker, clip_on=False, **_pen(index))
    across, up = _axes(rows)
    axes.set(title=name, xlabel=across, ylabel=up, xlim=(0, 1), ylim=(0, 1))
    if _benchmark(rows) == "video":
        axes.set(xlim=(0, 10), ylim=(0, 100))
        axes.set_xscale("symlog", linthresh=0.001, linscale=0.5)
        axes.set_xticks([0, 0.001, 0.01, 0.1, 1, 10], ["0", "0.001", "0.01", "0.1", "1", "10"])
    if _benchmark(rows) == "irstd":
        axes.set_xscale("symlog", linthresh=1, linscale=0.5)
        ticks = [0, 1, 10, 100, 1e3, 1e4, 1e5, 1e6]
        axes.set_xticks(ticks, ["0", "1", "10", "100", "1k", "10k", "100k", "1M"])


def _pen(index: int) -> dict[str, Any]:
    return {"color": f"C{index % 10}", "linestyle": _DASHES[index // 10 % len(_DASHES)]}


def _defined(points: np.ndarray) -> np.ndarray:
    return points[:, ~np.isnan(points).any(axis=0)]


def _inert(text: str) -> str:
    """Text that a spreadsheet will not take for a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text

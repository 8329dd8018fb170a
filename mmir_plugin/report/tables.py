"""The tables of a report, and their Markdown and LaTeX forms."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mmir_plugin.report.rows import Row, differences, one_line
from mmir_plugin.report.run import Estimate, Run

_LATEX = str.maketrans(
    {letter: "\\" + letter for letter in "#$%&_{}"}
    | {letter: "{" + letter + "}" for letter in "[]*"}  # else read as an option of the last \\
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "±": r"$\pm$",
    }
)


_LEGENDS = {
    "irstd": ("Fa is in false pixels per million, and the rest in percent.", "images"),
    "video": ("Pd is in percent, and the frames to a first alarm are a median.", "clips"),
}


class Cell(NamedTuple):
    value: str
    spread: str = ""

    def __str__(self) -> str:
        return " ".join(self).strip()


@dataclass(frozen=True)
class Table:
    columns: list[str]
    rows: list[tuple[str, list[Cell]]]


def figures_table(rows: Sequence[Row]) -> Table:
    return _table(rows, [[run.figures for run in row.runs] for row in rows])


def sizes_table(rows: Sequence[Row]) -> Table:
    return _table(rows, [[run.sizes for run in row.runs] for row in rows])


def clips_table(run: Run) -> Table:
    columns = list(run.figures)
    return Table(
        columns,
        [
            (one_line(clip), [_cell([Estimate(figures.get(name, math.nan))]) for name in columns])
            for clip, figures in run.clips.items()
        ],
    )


def warning(rows: Sequence[Row]) -> str:
    if not (differing := differences(rows)):
        return ""
    return (
        f"Rows with different marks differ in {', '.join(differing)}. "
        "They are not comparable, and were not averaged together."
    )


def legend(rows: Sequence[Row]) -> str:
    """What the numbers are."""
    units, drawn = _LEGENDS.get(rows[0].runs[0].benchmark, ("Figures are in percent.", "images"))
    sentences = [units]
    if any(len(row.runs) == 1 for row in rows):
        sentences.append(f"Parentheses hold a 95% bootstrap interval over {drawn}.")
    if any(len(row.runs) > 1 for row in rows):
        sentences.append("Seeds are shown as mean ± sample standard deviation.")
    return " ".join(sentences)


def conditions(rows: Sequence[Row]) -> list[str]:
    """A line for each distinct set of conditions, after its mark."""
    lines = {
        row.flag: "; ".join(f"{name}: {value}" for name, value in row.conditions.items())
        for row in rows
    }
    return [f"[{flag}] {line}" if flag else line for flag, line in lines.items()]


def markdown(rows: Sequence[Row]) -> str:
    def escaped(text: str) -> str:
        # A colon, dot or @ inside a word could make a link of it.
        return re.sub(r"[\\`*_\[\]<>|&~$#]|[:@](?=\S)|(?<=www)\.", r"\\\g<0>", one_line(text))

    header, *body = (f"| {' | '.join(map(escaped, line))} |" for line in _grid(rows))
    rule = "|:--" + "|--:" * len(figures_table(rows).columns) + "|"
    return "\n\n".join(["\n".join([header, rule, *body]), *map(escaped, _notes(rows))]) + "\n"


def latex(rows: Sequence[Row]) -> str:
    def escaped(text: str) -> str:
        return one_line(text).translate(_LATEX)

    header, *body = (" & ".join(map(escaped, line)) + r" \\" for line in _grid(rows))
    lines = [
        r"% Needs \usepackage{booktabs}",
        r"\begin{table}",
        r"\centering\footnotesize",
        r"\begin{tabular}{l" + "r" * len(figures_table(rows).columns) + "}",
        *(r"\toprule", header, r"\midrule", *body, r"\bottomrule"),
        r"\end{tabular}",
        *(rf"\par\smallskip {escaped(note)}" for note in _notes(rows)),
        r"\end{table}",
    ]
    return "\n".join(lines) + "\n"


def _notes(rows: Sequence[Row]) -> list[str]:
    return list(filter(None, [legend(rows), warning(rows), *conditions(rows)]))


def _grid(rows: Sequence[Row]) -> list[list[str]]:
    table = figures_table(rows)
    return [["Run", *table.columns], *([name, *map(str, cells)] for name, cells in table.rows)]


def _table(rows: Sequence[Row], results: Sequence[Sequence[Mapping[str, Estimate]]]) -> Table:
    columns = list(dict.fromkeys(name for seeds in results for seed in seeds for name in seed))
    absent = Estimate(math.nan)
    return Table(
        columns,
        [
            (
                row.label + (f" ({len(seeds)} seeds)" if len(seeds) > 1 else ""),
                [_cell([seed.get(name, absent) for seed in seeds]) for name in columns],
            )
            for row, seeds in zip(rows, results, strict=True)
        ],
    )


def _cell(seeds: Sequence[Estimate]) -> Cell:
    values = np.array([seed.value for seed in seeds])
    if np.isnan(values).any():
        return Cell("n/a")
    if len(seeds) > 1:
        return Cell(f"{values.mean():.2f}", f"± {values.std(ddof=1):.2f}")
    value, low, high = seeds[0]
    places, fewer = (3, 3) if 0 < value < 1 else (2, 1)
    spread = "" if math.isnan(low) else f"({low:.{fewer}f}, {high:.{fewer}f})"
    return Cell(f"{value:.{places}f}", spread)

"""Sorts runs into the rows of a comparison."""

from collections.abc import Sequence
from dataclasses import dataclass

from mmir_plugin.errors import InputError, listing
from mmir_plugin.report.run import Run


@dataclass(frozen=True)
class Row:
    """A method's seeds. `flag` numbers its conditions, if not all rows have the same."""

    name: str
    runs: list[Run]
    flag: int | None

    @property
    def label(self) -> str:
        return f"{self.name} [{self.flag}]" if self.flag else self.name

    @property
    def conditions(self) -> dict[str, str]:
        return self.runs[0].conditions


def group(runs: Sequence[tuple[str, Run]]) -> list[Row]:
    """Runs share a row if they have the same name and the same conditions."""
    if len({run.benchmark for _, run in runs}) > 1:
        kinds = listing(f"{name}: {run.benchmark}" for name, run in runs)
        raise InputError(f"These runs are of different benchmarks. Report each kind apart:{kinds}")
    settings: list[dict[str, str]] = []
    seeds: dict[tuple[str, int], list[Run]] = {}
    for name, run in runs:
        if run.conditions not in settings:
            settings.append(run.conditions)
        seeds.setdefault((name, settings.index(run.conditions) + 1), []).append(run)
    return [
        Row(one_line(name), members, flag if len(settings) > 1 else None)
        for (name, flag), members in seeds.items()
    ]


def differences(rows: Sequence[Row]) -> list[str]:
    """The conditions that are not the same for all rows."""
    names = dict.fromkeys(name for row in rows for name in row.conditions)
    return [name for name in names if len({row.conditions.get(name) for row in rows}) > 1]


def one_line(text: str) -> str:
    """With a space for each line break, control character and byte that is not text."""
    return "".join(letter if letter.isprintable() else " " for letter in text)

"""Says in a few lines what a data set was found to hold."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

import numpy as np

from mmir_plugin.data.annotations.records import Box
from mmir_plugin.data.splits.parts import PART_NAMES

_MOST_CLASSES = 20


def census(format: str, parts: Mapping[str, int] | None, boxes: Iterable[Box]) -> str:
    by_class = defaultdict(list)
    for box in boxes:
        if not box.ignored:
            by_class[box.name].append(box)
    splits = ", ".join(f"{part} {parts[part]:,}" for part in PART_NAMES if parts and part in parts)
    lines = [f"Format: {format}" + (f"; images: {splits}" if splits else "")]
    commonest = sorted(by_class.items(), key=lambda pair: -len(pair[1]))
    lines += [f"  {name!r}: {_objects(own)}" for name, own in commonest[:_MOST_CLASSES]]
    if len(commonest) > _MOST_CLASSES:
        lines.append(f"  and {len(commonest) - _MOST_CLASSES} rarer classes")
    return "\n".join(lines)


def _objects(boxes: list[Box]) -> str:
    corners = np.reshape([box.corners for box in boxes if not box.is_point], (-1, 4))
    facts = [f"{len(boxes) - len(corners):,} points"] if len(corners) < len(boxes) else []
    if len(corners):
        least, usual, most = np.percentile((corners[:, 2:] - corners[:, :2]).max(1), (0, 50, 100))
        sizes = f"{least:.0f} to {most:.0f} pixels long, typically {usual:.0f}"
        facts.insert(0, f"{len(corners):,} objects, {sizes}")
    return "; ".join(facts)

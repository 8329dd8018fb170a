"""Writes detections in COCO's results format."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import chain, repeat
from pathlib import Path
from typing import Any

from mmir_plugin.data.files import to_json, written_whole

AddResult = Callable[[Any, Any, str | None, list[float], float], None]


@contextmanager
def coco_results(path: Path) -> Iterator[AddResult]:
    """Yields a function that adds one detection. None is held in memory.

    It takes the image's id, the category's id and name, x, y, width, height, and the score.
    """
    separators = chain([""], repeat(",\n"))
    with written_whole(path) as scratch, scratch.open("w", encoding="utf-8") as file:

        def add(
            image_id: Any, category_id: Any, name: str | None, box: list[float], score: float
        ) -> None:
            entry = {"image_id": image_id, "category_id": category_id, "bbox": box, "score": score}
            file.write(
                next(separators) + to_json(entry | ({"category_name": name} if name else {}))
            )

        file.write("[")
        yield add
        file.write("]\n")

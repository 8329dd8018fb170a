"""Predictions as a labelling tool's files, for a person to correct."""

import json
from collections.abc import Sequence

from mmir_plugin.errors import InputError
from mmir_plugin.inference.results import Prediction

FORMATS = ("yolo", "labelme")


class Labeller:
    """File names start from the folder that holds `images/`."""

    def __init__(self, format: str, classes: Sequence[str]) -> None:
        if format not in FORMATS:
            raise InputError(f"Labels are written as {' or '.join(FORMATS)}, not as {format!r}.")
        self.format, self.classes = format, list(classes)

    def description(self) -> dict[str, bytes]:
        if self.format != "yolo":
            return {}
        import yaml

        content = {"train": "images", "val": "images", "names": dict(enumerate(self.classes))}
        text = "# Model-labelled.\n" + yaml.safe_dump(content, allow_unicode=True, sort_keys=False)
        names = "".join(" ".join(name.splitlines()) + "\n" for name in self.classes)
        return {"data.yaml": text.encode(), "labels/classes.txt": names.encode()}

    def labels(self, name: str, picture: str, found: Prediction) -> tuple[str, bytes]:
        """An empty file too, since that says that the frame has no target."""
        if self.format == "yolo":
            return f"labels/{name}.txt", "".join(self._rows(found)).encode()
        shapes: list[dict] = [
            {
                "label": one.label,
                "points": [one.box[:2], one.box[2:]],
                "group_id": None,
                "description": f"model-labelled, score {one.score:.2f}",
                "shape_type": "rectangle",
                "flags": {},
            }
            for one in found.detections
        ]
        content: dict = {
            "version": "5.0.0",
            "flags": {},
            "shapes": shapes,
            "imagePath": picture,
            "imageData": None,
            "imageHeight": found.height,
            "imageWidth": found.width,
        }
        return f"images/{name}.json", json.dumps(content, indent=2).encode()

    def _rows(self, found: Prediction) -> list[str]:
        rows = []
        for one in found.detections:
            x1, y1, x2, y2 = one.box
            across = (x1 + x2) / 2 / found.width, (x2 - x1) / found.width
            down = (y1 + y2) / 2 / found.height, (y2 - y1) / found.height
            shares = (f"{x:.8f}" for x in (across[0], down[0], across[1], down[1]))
            rows.append(f"{self.classes.index(one.label)} {' '.join(shares)}\n")
        return rows

"""The trained models inside the package. Each is a file in `weights/`, and a record here."""

import logging
from pathlib import Path
from typing import Any, NamedTuple

from safetensors import safe_open

from mmir_plugin.zoo.card import KEY, Card

logger = logging.getLogger(__name__)

PACKED = ".safetensors"
_FOLDER = Path(__file__).with_name("weights")


class Record(NamedTuple):
    finds: str
    data: str
    terms: str  # of the data
    scores: dict[str, float]  # on the data's test list


RECORDS = {
    "mdafnet-irstd1k": Record(
        finds="small bright targets in infrared frames",
        data="IRSTD-1K (Zhang et al., 2022)",
        terms="MIT",
        scores={"IoU": 68.4, "Pd": 93.9, "Fa": 11.0},
    ),
}
NAMES = tuple(RECORDS)


def describe(name: str) -> dict[str, Any]:
    """Its record, and what its file says."""
    path = _FOLDER / f"{name}{PACKED}"
    with safe_open(path, "numpy") as file:
        card = Card.from_json(file.metadata()[KEY], path)
    facts = dict(task=card.task, classes=card.classes, megabytes=path.stat().st_size / 1e6)
    return facts | RECORDS[name]._asdict()


def model_path(model: str | Path) -> Path:
    """The file that a path or a shipped model's name stands for. `./name` is a user's file."""
    if str(model).lower() not in NAMES:
        path = Path(model).expanduser()
        return path.absolute() if str(path).lower() in NAMES else path
    if Path(model).is_file():
        logger.warning(
            "%s is the shipped model. For the file of that name, give ./%s", model, model
        )
    return _FOLDER / f"{str(model).lower()}{PACKED}"

"""The trained models inside the package."""

from pathlib import Path
from typing import Any

from safetensors import safe_open

from mmir_plugin.data.card import KEY, Card

PACKED = ".safetensors"
_FOLDER = Path(__file__).parents[1] / "models"
_ABOUT = {
    "mdafnet-irstd1k": "Small bright targets in infrared frames. Trained on IRSTD-1K.",
}
NAMES = tuple(_ABOUT)


def describe(name: str) -> dict[str, Any]:
    path = _FOLDER / f"{name}{PACKED}"
    with safe_open(path, "numpy") as file:
        card = Card.from_json(file.metadata()[KEY])
    megabytes = path.stat().st_size / 1e6
    return dict(about=_ABOUT[name], task=card.task, classes=card.classes, megabytes=megabytes)


def model_path(model: str | Path) -> Path:
    """The file that a path or a shipped model's name stands for. A user's file comes first."""
    path, name = Path(model).expanduser(), str(model).lower()
    return _FOLDER / f"{name}{PACKED}" if name in NAMES and not path.is_file() else path

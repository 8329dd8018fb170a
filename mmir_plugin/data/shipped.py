"""The trained models inside the package."""

from pathlib import Path

PACKED = ".safetensors"
_FOLDER = Path(__file__).parents[1] / "models"
NAMES = tuple(sorted(path.stem for path in _FOLDER.glob(f"*{PACKED}")))


def model_path(model: str | Path) -> Path:
    """The file that a path or a shipped model's name stands for. A user's file comes first."""
    path, name = Path(model).expanduser(), str(model).lower()
    return _FOLDER / f"{name}{PACKED}" if name in NAMES and not path.is_file() else path

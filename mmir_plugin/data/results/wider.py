"""The files of WIDER FACE's evaluation: submissions, and the ground truth in eval_tools."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import loadmat

from mmir_plugin.data.lists import read_list
from mmir_plugin.errors import InputError

GROUND_TRUTH_FILES = [f"wider_{part}_val.mat" for part in ("face", "easy", "medium", "hard")]
WHERE_TO_GET = (
    "They are in eval_tools/ground_truth of the evaluation code on WIDER FACE's home page."
)


def find_ground_truth(root: str | Path) -> Path | None:
    """The folder of .mat files, given itself, eval_tools or the data set's root."""
    folders = (Path(root, below) for below in ("", "ground_truth", "eval_tools/ground_truth"))
    return next((folder for folder in folders if any(folder.glob("wider_*_val.mat"))), None)


def read_ground_truth(root: str | Path) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """By image name: M faces as x, y, w, h, and M x 3 flags for Easy, Medium and Hard."""
    folder = find_ground_truth(root) or Path(root)
    if missing := [name for name in GROUND_TRUTH_FILES if not (folder / name).is_file()]:
        raise InputError(f"{folder} lacks {', '.join(missing)}. {WHERE_TO_GET}")
    faces_file, *subset_files = (folder / name for name in GROUND_TRUTH_FILES)
    names, faces = _per_image(faces_file, ["file_list", "face_bbx_list"])
    keep_lists = [_per_image(path, ["gt_list"])[0] for path in subset_files]

    truth = {}
    for name, boxes, *keeps in zip(names, faces, *keep_lists, strict=True):
        boxes = boxes.reshape(-1, 4).astype(float)
        kept = np.zeros((len(boxes), len(keeps)), dtype=bool)
        for subset, numbers in enumerate(keeps):
            kept[numbers.ravel().astype(int) - 1, subset] = True
        truth[name.item()] = boxes, kept
    return truth


def index_submission(folder: Path, names: Iterable[str]) -> dict[str, Path]:
    """The text files of those images that have one, at any depth and in any letter case."""
    wanted = {f"{name}.txt".lower(): name for name in names}
    paths: dict[str, Path] = {}
    for path in sorted(folder.rglob("*")):
        name = wanted.get(path.name.lower())
        if name and paths.setdefault(name, path) != path:
            raise InputError(
                f"{paths[name]} and {path} are for the same image: give the folder of one run"
            )
    return paths


def read_detections(path: Path) -> np.ndarray:
    """One submission file as N rows of x, y, w, h, score."""
    lines = read_list(path)
    if len(lines) < 2 or not lines[1].isdecimal():
        raise InputError(f"{path} must start with the image's name, then the number of boxes")
    count, rows = int(lines[1]), lines[2:]
    if count != len(rows):
        raise InputError(f"{path} announces {count} boxes and holds {len(rows)}: write it again")
    malformed = f"{path} must hold five finite numbers for each box: x y width height score"
    try:
        detections = np.loadtxt(rows, ndmin=2, comments=None) if rows else np.empty((0, 5))
    except ValueError as error:
        raise InputError(malformed) from error
    if detections.shape[1] != 5 or not np.isfinite(detections).all():
        raise InputError(malformed)
    return detections


def write_detections(folder: Path, image: Path, detections: np.ndarray) -> Path:
    """Writes `folder/EVENT/NAME.txt`, from which `read_detections` gets the very same rows."""
    path = folder / image.parent.name / f"{image.stem}.txt"
    path.parent.mkdir(parents=True, exist_ok=True)
    rows = (" ".join(map(repr, row)) for row in detections.tolist())
    path.write_text("\n".join([image.stem, str(len(detections)), *rows, ""]), encoding="utf-8")
    return path


def _per_image(path: Path, variables: Sequence[str]) -> list[list[Any]]:
    """Flattens MATLAB's cells of events, which hold cells of images."""
    try:
        content = loadmat(path, variable_names=variables)
        return [[cell for event in content[name].flat for cell in event.flat] for name in variables]
    except Exception as error:  # SciPy raises half a dozen kinds for a damaged file
        raise InputError(
            f"{path} is not WIDER FACE's ground truth ({error!r}): download eval_tools again"
        ) from error

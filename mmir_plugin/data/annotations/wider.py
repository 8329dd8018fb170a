"""WIDER FACE, as its archives unpack."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from mmir_plugin.data.annotations.checks import log_fault
from mmir_plugin.data.annotations.records import AnnotatedImage, Box, numbers
from mmir_plugin.data.lists import read_list
from mmir_plugin.data.media.images import IMAGE_SUFFIXES
from mmir_plugin.errors import InputError

CLASS = "face"

_LISTS = {
    "train": "wider_face_train_bbx_gt.txt",
    "val": "wider_face_val_bbx_gt.txt",
    "test": "wider_face_test_filelist.txt",
}
_COLUMNS = "x y w h blur expression illumination invalid occlusion pose"
_INVALID = _COLUMNS.split().index("invalid")


def read_wider(root: Path, split: str, *, skip_missing: bool = False) -> list[AnnotatedImage]:
    """A split's images. Those of `test` have no boxes, since none are published."""
    if split not in _LISTS:
        raise InputError(f"WIDER FACE's splits are train, val and test, not '{split}'")
    file, folder = root / "wider_face_split" / _LISTS[split], root / f"WIDER_{split}" / "images"
    for needed in (file, folder):
        if not needed.exists():
            raise InputError(
                f"{needed} is missing: unpack wider_face_split.zip and WIDER_{split}.zip in "
                f"{root}, or point the data root at the folder that holds them"
            )
    faces = dict.fromkeys(read_list(file), ()) if split == "test" else read_faces(file)
    images = [AnnotatedImage(Path(name).stem, folder / name, faces[name]) for name in faces]
    if not skip_missing:
        return images
    missing = [image.path.name for image in images if not image.path.exists()]
    log_fault("Images that are listed but not downloaded, skipped", missing)
    return [image for image in images if image.path.exists()]


def read_faces(file: Path) -> dict[str, tuple[Box, ...]]:
    """The boxes under each image name of a `bbx_gt.txt` file."""
    lines = read_list(file)
    starts = [index for index, line in enumerate(lines) if line.lower().endswith(IMAGE_SUFFIXES)]
    if starts[:1] != [0]:
        raise InputError(f"{file} must start with an image's name, such as 0--Parade/a.jpg")
    faces = {}
    for start, end in pairwise([*starts, len(lines)]):
        name = lines[start].replace("\\", "/")
        if name in faces:
            raise InputError(f"{file} lists {name} twice: keep one entry")
        faces[name] = _boxes(lines[start + 1 : end], f"{file}: the entry of {name}")
    return faces


def _boxes(lines: Sequence[str], entry: str) -> tuple[Box, ...]:
    table = [numbers(line.split(), entry) for line in lines]
    if not table or len(table[0]) != 1:
        raise InputError(f"{entry} must give the number of faces on the line after the name")
    (count,), *rows = table
    for row, line in zip(rows, lines[1:], strict=True):
        if len(row) != len(_COLUMNS.split()):
            raise InputError(f"{entry} has the row '{line}', which should be: {_COLUMNS}")
    # A faceless image has one row of zeros, under a count of 0 (train) or 1 (val).
    if count in (0, 1) and len(rows) == 1 and not any(rows[0]):
        return ()
    if count != len(rows):
        raise InputError(f"{entry} counts {count:g} faces but has {len(rows)} rows: correct it")
    return tuple(map(_box, rows))


def _box(row: Sequence[float]) -> Box:
    x, y, width, height = row[:4]
    return Box((x, y, x + width, y + height), CLASS, ignored=bool(row[_INVALID]))

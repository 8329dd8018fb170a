"""MOTChallenge text: `frame,id,left,top,width,height`, with frames counted from 1."""

import re
from pathlib import Path

import numpy as np

from mmir_plugin.data.annotations.records import numbers
from mmir_plugin.data.lists import read_list
from mmir_plugin.errors import InputError


def read_mot(path: Path) -> np.ndarray:
    """N x 7, with frames counted from 0. A point has no width or height, and an unknown id is -1.

    The last column says whether the row is to be ignored, which a seventh value of 0 asks for.
    """
    rows = []
    for number, line in enumerate(read_list(path)):
        fields = re.split(r"\s*[,;]\s*|\s+", line.rstrip(",;"))
        if not number and fields[0].strip('#"').lower().startswith("frame"):
            continue
        if len(fields) < 6:
            raise InputError(f"{path} has the row '{line}', not frame,id,left,top,width,height")
        frame, identity, *box = numbers(fields[:7], f"{path}: the row '{line}'")
        if frame < 1 or frame % 1 or min(box[2:4]) < 0:
            raise InputError(
                f"{path} has the row '{line}', but frames count from 1 and no size is negative"
            )
        rows.append([frame - 1, identity, *box[:4], box[4:] == [0]])
    return np.reshape(rows, (-1, 7))

"""What the export's self-check forgives, and what it does not."""

from types import SimpleNamespace

import numpy as np
import pytest

from mmir_plugin.deploy.verify import verify
from mmir_plugin.errors import InputError

ROWS = np.random.default_rng(0).random((1, 100, 6))


def check(rows):
    def detector(rows):
        def run(images):
            return rows[..., :2], rows[..., 2:]

        run.card = SimpleNamespace(mean=[0] * 3, std=[255] * 3)
        return run

    return verify(detector(rows), detector(ROWS), [(1, 3, 8, 8)])


def test_queries_may_be_reordered_and_the_last_swapped_for_another():
    rows = ROWS[:, ::-1].copy()
    rows[0, 0] += 0.02
    assert check(rows) == 0


@pytest.mark.parametrize(
    "rows",
    [
        ROWS + np.array([0, 0, 0.02, 0, 0, 0]),
        np.dstack([ROWS[:, ::-1, :2], ROWS[..., 2:]]),
        ROWS[:, [0] * 100],
        ROWS[:, :99],
        ROWS * np.nan,
    ],
    ids=["moved", "scores on other boxes", "one row repeated", "a row short", "NaN"],
)
def test_anything_else_is_refused(rows):
    with pytest.raises(InputError, match="not kept"):
        check(rows)

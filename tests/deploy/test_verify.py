"""What the export's self-check forgives, and what it does not."""

from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pytest

from mmir_plugin.deploy.verify import random_pictures, verify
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


@pytest.mark.parametrize(
    ("magnifies", "error", "kept"), [(1e6, 0.02, True), (1e6, 50, False), (1, 0.02, False)]
)
def test_a_network_that_magnifies_rounding_is_allowed_that_much(magnifies, error, kept):
    card = SimpleNamespace(mean=[0] * 3, std=[255] * 3)
    centre = random_pictures(card, (1, 3, 8, 8))

    def source(images):
        return ((images - centre) * magnifies,)

    source.card = card
    with nullcontext() if kept else pytest.raises(InputError, match="differs"):
        gap = verify(lambda images: (source(images)[0] + error,), source, [centre.shape])
        assert gap == pytest.approx(error)

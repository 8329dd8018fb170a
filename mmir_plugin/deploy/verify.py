"""Compares an export with the network that it came from."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from mmir_plugin.deploy.runtime import Runtime, Shape
from mmir_plugin.errors import InputError
from mmir_plugin.zoo.card import Card

TOLERANCE = 5e-3
_ROUNDINGS = 20  # times the effect of the least change to the input, since every layer rounds
_SETTLED_ROWS = 0.95  # the rest may differ, since a near-tie for the last queries goes either way
# None is the traced size, and one is smaller than a network's stride.
_ANY_SIZE_CHECKS: list[Shape] = [(1, 3, 192, 128), (2, 3, 75, 141), (3, 3, 5, 9)]


def shapes_to_check(card: Card, *, batch: int) -> list[Shape]:
    """`batch` is for a network of one input size."""
    return [(batch, 3, *size)] if (size := card.fixed_size) else _ANY_SIZE_CHECKS


def verify(export: Runtime, source: Runtime, shapes: list[Shape]) -> float:
    """The largest difference on random images of these shapes, which must be within tolerance."""
    return max(_compare(export, source, random_pictures(source.card, shape)) for shape in shapes)


def random_pictures(card: Card, shape: Shape) -> np.ndarray:
    """Normalised noise within a picture's range. Outside it, a network magnifies rounding."""
    mean, std = (np.reshape(values, (3, 1, 1)) for values in (card.mean, card.std))
    return ((np.random.default_rng(0).uniform(0, 255, shape) - mean) / std).astype(np.float32)


def difference(
    found: tuple[np.ndarray, ...], expected: tuple[np.ndarray, ...], share: float | None = None
) -> float:
    """Between two runtimes' outputs, as a share of 1 plus the expected magnitude.

    Args:
        share: Of the pixels or queries that it must hold for. By default, all that are settled.
    """
    if len(expected) == 1:
        return float(np.quantile(_relative(found[0], expected[0]), share or 1))
    pairs = zip(np.dstack(found), np.dstack(expected), strict=True)
    return max(_row_difference(*pair, share or _SETTLED_ROWS) for pair in pairs)


def _compare(export: Runtime, source: Runtime, images: np.ndarray) -> float:
    def refusal(fault: str) -> InputError:
        return InputError(
            f"On input of {' x '.join(map(str, images.shape))} the export {fault}, so it is not "
            "kept. The usual cause is a part that branches on its input's shape or values, "
            "which tracing freezes. Until that part is rewritten, only PyTorch can run it."
        )

    expected = source(images)
    if not all(np.isfinite(output).all() for output in expected):
        raise InputError("The checkpoint gives NaN or infinite outputs. Export an earlier one.")
    try:
        found = export(images)
    except Exception as error:  # ONNX Runtime's exceptions share no narrower base
        raise refusal(f"fails ({str(error).strip()[:300]})") from error
    if [output.shape for output in found] != [output.shape for output in expected]:
        raise refusal("gives outputs of the wrong shape")
    if not all(np.isfinite(output).all() for output in found):
        raise refusal("gives NaN or infinite outputs")
    if (gap := difference(found, expected)) > TOLERANCE:
        # Where huge values cancel, as after a few steps of training, rounding alone does this.
        rounding = difference(source(np.nextafter(images, images + 1)), expected)
        if not gap <= _ROUNDINGS * rounding:
            raise refusal(f"differs from the checkpoint by {gap:.2g}")
    return gap


def _row_difference(found: np.ndarray, expected: np.ndarray, share: float) -> float:
    """Of one image's queries, paired up first, since near-ties in their selection reorder them."""
    rows, partners = linear_sum_assignment(cdist(found, expected))
    differences = _relative(found[rows], expected[partners]).max(1)
    return float(np.quantile(differences, share, method="higher"))


def _relative(found: np.ndarray, expected: np.ndarray) -> np.ndarray:
    return np.abs(found - expected) / (1 + np.abs(expected))

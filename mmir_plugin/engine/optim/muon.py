"""Muon (Jordan et al., 2024) for convolutions, which PyTorch's own does not take."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import torch
from mmengine.registry import OPTIMIZERS
from torch import Tensor

_MOMENTUM = 0.95
_ITERATIONS = 5
_QUINTIC = (3.4445, -4.7750, 2.0315)  # iterated, it takes singular values in (0, 1] to about 1
_ADAM_STEP_SIZE = 0.2  # the typical size of an AdamW update, so that one rate suits both
_NARROWEST = 8  # fewer channels make an input layer, an output layer or a depthwise one


@OPTIMIZERS.register_module()
class MMIRMuon(torch.optim.AdamW):
    """Steps each weight matrix along its orthogonalised momentum, and the rest by AdamW.

    Args:
        widest: A layer with more outputs is left to AdamW, since the cost grows with their cube.
    """

    def __init__(self, params: Any, *, widest: int = 128, **options: Any) -> None:
        super().__init__(params, **options)
        self.widest = widest
        # A loss scaler would leave it to a fused step to unscale, and to skip an overflow.
        self._step_supports_amp_scaling = False

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        gradients: dict[Tensor, Tensor] = {}
        for group in self.param_groups:
            taken = {
                weight: weight.grad
                for weight in group["params"]
                if weight.grad is not None and self._is_matrix(weight)
            }
            if taken:
                self._step_matrices(taken, group["lr"], group["weight_decay"])
            gradients |= taken
        for weight in gradients:
            weight.grad = None  # so that AdamW passes it by
        super().step()
        for weight, gradient in gradients.items():
            weight.grad = gradient

    def _is_matrix(self, weight: Tensor) -> bool:
        channels = weight.shape[:2]
        return len(channels) == 2 and min(channels) >= _NARROWEST and channels[0] <= self.widest

    def _step_matrices(self, taken: dict[Tensor, Tensor], rate: float, decay: float) -> None:
        weights, gradients = list(taken), list(taken.values())
        for weight in weights:
            if not self.state[weight]:  # AdamW's loader expects a step count
                self.state[weight].update(momentum=torch.zeros_like(weight), step=torch.zeros(()))
        momenta = [self.state[weight]["momentum"] for weight in weights]
        torch._foreach_lerp_(momenta, gradients, 1 - _MOMENTUM)
        # With the input channels last, a channels-last kernel is flat for free.
        ahead = [x.movedim(1, -1) for x in torch._foreach_lerp(gradients, momenta, _MOMENTUM)]
        matrices = orthogonalised([x.flatten(1) for x in ahead])
        torch._foreach_mul_(weights, 1 - rate * decay)
        for weight, matrix, like in zip(weights, matrices, ahead, strict=True):
            size = rate * _ADAM_STEP_SIZE * max(matrix.shape) ** 0.5
            weight.sub_(matrix.reshape(like.shape).movedim(-1, 1), alpha=size)


def orthogonalised(matrices: Sequence[Tensor]) -> list[Tensor]:
    """Each matrix with its singular values brought near 1, by Newton-Schulz iteration.

    Each round multiplies by a polynomial of the Gram matrix, so the rounds run on that small
    square alone, and on all squares of one size at once.
    """
    wide = [matrix.T if len(matrix) > matrix.shape[1] else matrix for matrix in matrices]
    by_side = defaultdict(list)
    for matrix in wide:
        by_side[len(matrix)].append(matrix @ matrix.T)
    factors = {side: iter(_inverse_roots(torch.stack(grams))) for side, grams in by_side.items()}
    return [
        next(factors[len(flat)]) @ flat if flat is matrix else matrix @ next(factors[len(flat)]).T
        for matrix, flat in zip(matrices, wide, strict=True)
    ]


def _inverse_roots(grams: Tensor) -> Tensor:
    squared_norms = grams.diagonal(0, 1, 2).sum(1).clamp_min(1e-24)[:, None, None]
    grams = grams / squared_norms
    linear, cubic, quintic = _QUINTIC
    products = squared_norms.rsqrt()
    for done in range(_ITERATIONS):
        factors = torch.baddbmm(grams, grams, grams, beta=cubic, alpha=quintic)
        factors.diagonal(0, 1, 2).add_(linear)
        products = factors @ products if done else factors * products
        if done + 1 < _ITERATIONS:
            grams = factors @ grams @ factors
    return products

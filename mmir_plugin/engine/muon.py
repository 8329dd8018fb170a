"""Muon (Jordan et al., 2024) for convolutions, which PyTorch's own does not take."""

from typing import Any

import torch
from mmengine.registry import OPTIMIZERS
from torch import Tensor

_MOMENTUM = 0.95
_ITERATIONS = 5
_QUINTIC = (3.4445, -4.7750, 2.0315)  # iterated, it takes singular values in (0, 1] to about 1
_ADAM_STEP_SIZE = 0.2  # the typical size of an AdamW update, so that one rate suits both
_NARROWEST = 8  # fewer channels make an input layer, an output layer or a depthwise one
_WIDEST = 128  # the cost grows with the cube of the width


@OPTIMIZERS.register_module()
class MMIRMuon(torch.optim.AdamW):
    """Steps each weight matrix along its orthogonalised momentum, and the rest by AdamW."""

    def __init__(self, params: Any, **options: Any) -> None:
        super().__init__(params, **options)
        # A loss scaler would leave it to a fused step to unscale, and to skip an overflow.
        self._step_supports_amp_scaling = False

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        gradients = {}
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.grad is not None and _is_matrix(weight):
                    self._step_matrix(weight, weight.grad, group["lr"], group["weight_decay"])
                    gradients[weight], weight.grad = weight.grad, None  # so that AdamW passes it by
        super().step()
        for weight, gradient in gradients.items():
            weight.grad = gradient

    def _step_matrix(self, weight: Tensor, gradient: Tensor, rate: float, decay: float) -> None:
        state = self.state[weight]
        if not state:  # AdamW's loader expects a step count
            state.update(momentum=torch.zeros_like(weight), step=torch.zeros(()))
        momentum = state["momentum"].lerp_(gradient, 1 - _MOMENTUM)
        ahead = gradient.lerp(momentum, _MOMENTUM).movedim(1, -1)  # flat for free if channels-last
        matrix = orthogonalised(ahead.flatten(1))
        size = rate * _ADAM_STEP_SIZE * max(matrix.shape) ** 0.5
        weight.mul_(1 - rate * decay).sub_(matrix.reshape(ahead.shape).movedim(-1, 1), alpha=size)


def _is_matrix(weight: Tensor) -> bool:
    channels = weight.shape[:2]
    return len(channels) == 2 and min(channels) >= _NARROWEST and channels[0] <= _WIDEST


def orthogonalised(matrix: Tensor) -> Tensor:
    """The matrix with its singular values brought near 1, by Newton-Schulz iteration.

    Each round multiplies by a polynomial of the Gram matrix, so the rounds run on that small
    square alone.
    """
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T).T
    gram = matrix @ matrix.T
    squared_norm = gram.trace().clamp_min(1e-24)
    gram /= squared_norm
    linear, cubic, quintic = _QUINTIC
    product = torch.diag(squared_norm.rsqrt().expand(len(gram)))
    for _ in range(_ITERATIONS):
        factor = torch.addmm(gram, gram, gram, beta=cubic, alpha=quintic)
        factor.diagonal().add_(linear)
        product, gram = factor @ product, factor @ gram @ factor
    return product @ matrix

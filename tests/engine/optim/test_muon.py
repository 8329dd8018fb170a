import copy
import math

import pytest
import torch
from torch import nn

from mmir_plugin.engine.optim.muon import MMIRMuon, orthogonalised


@pytest.mark.parametrize("shape", [(8, 72), (40, 9), (128, 1152), (16, 16)])
@pytest.mark.parametrize("spread", [1, 1e-4])
def test_singular_values_follow_the_quintic_and_directions_stay(shape, spread):
    torch.manual_seed(0)
    left, values, right = torch.linalg.svd(torch.randn(shape).double(), full_matrices=False)
    values = values * spread ** torch.linspace(0, 1, len(values))
    matrix = (left * values @ right).float()
    _, found, _ = orthogonalised([torch.randn(shape), matrix, torch.randn(9, 9)])
    values = values / values.norm()
    for _ in range(5):
        values = 3.4445 * values - 4.775 * values**3 + 2.0315 * values**5
    assert torch.linalg.matrix_norm(found - left * values @ right, 2) < 0.02


def test_no_gradient_makes_no_step():
    assert not orthogonalised([torch.zeros(8, 9)])[0].any()


@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_kernels_step_as_pytorchs_muon_and_the_rest_as_adamw(layout):
    torch.manual_seed(0)
    conv = nn.Conv2d(8, 16, 3).to(memory_format=layout)
    start = conv.weight.detach().flatten(1).clone()
    matrix, bias = nn.Parameter(start.clone()), nn.Parameter(conv.bias.detach().clone())
    options = dict(lr=0.01, weight_decay=0.5)
    optimizers = [
        MMIRMuon(conv.parameters(), **options),
        torch.optim.Muon([matrix], adjust_lr_fn="match_rms_adamw", **options),
        torch.optim.AdamW([bias], **options),
    ]
    for _ in range(4):
        conv.weight.grad, conv.bias.grad = map(torch.randn_like, (conv.weight, bias))
        matrix.grad, bias.grad = conv.weight.grad.flatten(1).clone(), conv.bias.grad.clone()
        for optimizer in optimizers:
            optimizer.step()
        optimizers[0].load_state_dict(optimizers[0].state_dict())
    torch.testing.assert_close(conv.bias, bias)
    assert (conv.weight.flatten(1) - matrix).norm() < 0.03 * (matrix - start).norm()


@pytest.mark.parametrize("clipped", [False, True])
def test_under_a_loss_scaler_it_skips_an_overflow_and_steps_as_without_one(clipped):
    torch.manual_seed(0)
    scaled = nn.Conv2d(8, 16, 3)
    unscaled, scaler = copy.deepcopy(scaled), torch.amp.GradScaler("cpu")
    fused, usual = MMIRMuon(scaled.parameters(), fused=True), MMIRMuon(unscaled.parameters())
    for gain in (1, math.inf, 1, 1):
        x = torch.randn(2, 8, 5, 5)
        scaler.scale(scaled(x).square().mean() * gain).backward()
        if clipped:
            scaler.unscale_(fused)
        scaler.step(fused)
        scaler.update()
        if gain == 1:
            unscaled(x).square().mean().backward()
            usual.step()
        for optimizer in (fused, usual):
            optimizer.zero_grad()
    torch.testing.assert_close(scaled.state_dict(), unscaled.state_dict())

import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F

from mmir_plugin.nn.mdafnet.losses import iou_loss, pooled_iou_loss, sls_loss

every_loss = pytest.mark.parametrize("loss", [sls_loss, iou_loss, pooled_iou_loss])


def maps():
    logits = 3 * torch.randn(3, 1, 20, 28, dtype=torch.float64) - 4
    target = (torch.rand_like(logits) > 0.95).double()
    return logits, target, torch.ones_like(target)


def plain_iou(p, t):
    return (p * t).sum() / (p.sum() + t.sum() - (p * t).sum())


def plain_sls(p, t):
    rows, columns = np.indices(p.shape)

    def polar(mass):
        x, y = (columns / p.shape[1] * mass).mean(), (rows / p.shape[0] * mass).mean()
        return math.sqrt(x**2 + y**2 + 1e-8), math.atan(y / (x + 1e-8))

    variance = ((p.sum() - t.sum()) / 2) ** 2
    weight = (min(p.sum(), t.sum()) + variance) / (max(p.sum(), t.sum()) + variance)
    radii, angles = zip(polar(p), polar(t), strict=True)
    location = 1 - min(radii) / (max(radii) + 1e-8) + 4 / math.pi**2 * (angles[0] - angles[1]) ** 2
    return 1 - weight * plain_iou(p, t) + location


@pytest.mark.parametrize(
    ("loss", "plain"), [(sls_loss, plain_sls), (iou_loss, lambda p, t: 1 - plain_iou(p, t))]
)
def test_per_image_losses_follow_their_equations(loss, plain):
    logits, target, valid = maps()
    target[0] = 0
    images = zip(logits.sigmoid()[:, 0].numpy(), target[:, 0].numpy(), strict=True)
    expected = np.mean([plain(p, t) for p, t in images])
    assert loss(logits, target, valid).item() == pytest.approx(expected)


@pytest.mark.parametrize("weight", [1, 300])
def test_pooled_loss_follows_its_equation(weight):
    logits, t, valid = maps()
    p = logits.sigmoid()
    expected = 1 - plain_iou(p, t) - weight * torch.where(t == 1, p, 1 - p).log().mean()
    assert pooled_iou_loss(logits, t, valid, weight).item() == pytest.approx(expected.item())


@every_loss
def test_a_perfect_prediction_costs_nothing(loss):
    _, target, valid = maps()
    assert loss(100 * target - 50, target, valid).item() == pytest.approx(0, abs=1e-5)


@every_loss
def test_padding_marked_invalid_changes_nothing(loss):
    logits, target, valid = maps()
    padding = (0, 9, 0, 4, 0, 0, 0, 1)  # right, below, and a whole image
    padded = F.pad(logits, padding, value=7).requires_grad_()
    is_valid = F.pad(valid, padding)
    value = loss(padded, F.pad(target, padding, value=1), is_valid)
    torch.testing.assert_close(value, loss(logits, target, valid))
    value.backward()
    assert not padded.grad[is_valid == 0].any()


@every_loss
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize("mask", ["empty", "corner", "full", "ignored"])
def test_loss_and_gradients_are_finite(loss, dtype, mask):
    # More pixels than float16 can count.
    target = torch.full((1, 1, 256, 272), mask == "full", dtype=dtype)
    target[..., 0, 0] = mask != "empty"
    valid = torch.full_like(target, mask != "ignored")
    for level in (-6e4, -100, -88, -50, -25, -15, 0, 15, 100, 6e4):
        logits = torch.full_like(target, level, requires_grad=True)
        value = loss(logits, target, valid)
        value.backward()
        assert value.isfinite() and logits.grad.isfinite().all(), level

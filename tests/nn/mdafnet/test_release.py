from pathlib import Path

import numpy as np
import pytest
import torch

from mmir_plugin.nn.mdafnet.losses import sls_loss, supervise
from mmir_plugin.nn.mdafnet.release import is_release
from tests.expected.release_weights import release_state_dict
from tests.nn.mdafnet.networks import released_mdafnet

MAPS = ("final", "side0", "side1", "side2", "side3")


@pytest.fixture(scope="module")
def expected():
    with np.load(Path(__file__).parents[2] / "expected" / "mdafnet_release.npz") as arrays:
        return {name: torch.tensor(array).float() for name, array in arrays.items()}


@pytest.fixture(scope="module")
def network():
    return released_mdafnet().requires_grad_(False)


@pytest.fixture(scope="module")
def outputs(network, expected):
    return network.outputs(expected["image"])


def assert_agrees(ours, theirs):
    torch.testing.assert_close(ours, theirs, atol=1e-4, rtol=0)


def test_logits(outputs, expected):
    assert_agrees(dict(zip(MAPS, outputs, strict=True)), {name: expected[name] for name in MAPS})


def test_inner_features(network, expected):
    msde, dafe = network.neck
    fused = msde(network.backbone(expected["image"][:1]))
    ours = {"bottleneck": fused[5], "fused3": fused[4], "dafe3": dafe(fused)[4]}
    assert_agrees(ours, {name: expected[name].view_as(ours[name]) for name in ours})


def test_loss_terms(outputs, expected):
    masks = [torch.max_pool2d(expected["mask"], stride) for stride in (1, 1, 2, 4, 8)]
    terms = [sls_loss(x, t, torch.ones_like(t)) for x, t in zip(outputs, masks, strict=True)]
    assert_agrees(torch.stack(terms), expected["loss_terms"])


@pytest.mark.parametrize(("warmup", "name"), [(0.0, "loss"), (1.0, "warmup_loss")])
def test_training_loss(outputs, expected, warmup, name):
    mask = expected["mask"]
    loss = supervise(outputs, mask, torch.ones_like(mask), sls_loss, torch.tensor(warmup))
    assert_agrees(loss, expected[name])


def test_their_weights_are_told_from_ours(network):
    assert is_release(release_state_dict())
    assert not is_release(network.state_dict())

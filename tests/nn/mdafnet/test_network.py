import pytest
import torch
from torch import nn

from mmir_plugin.nn.layers.fuse import deployed
from mmir_plugin.nn.mdafnet.losses import pooled_iou_loss, sls_loss, supervise
from tests.nn.mdafnet.networks import mdafnet, released_mdafnet


@pytest.fixture(scope="module")
def network():
    return released_mdafnet().requires_grad_(False)


def training_loss(network, image, mask, warmup, loss=sls_loss):
    return supervise(network.outputs(image), mask, torch.ones_like(mask), loss, warmup)


def batch():
    return torch.randn(2, 3, 32, 32), (torch.rand(2, 1, 32, 32) > 0.98).float()


@pytest.mark.parametrize("size", [(1, 1), (1, 40), (17, 3), (32, 32), (33, 47)])
def test_any_size_gives_logits_of_that_size(network, size):
    logits = network(torch.randn(2, 3, *size))
    assert logits.shape == (2, 1, *size)
    assert logits.isfinite().all()


def test_padding_repeats_the_border_and_moves_no_pixel(network):
    image = torch.randn(1, 3, 33, 47)
    index = torch.arange(48)
    padded = image[:, :, index.clamp_max(32)][..., index.clamp_max(46)]
    torch.testing.assert_close(network(image), network(padded)[..., :33, :47])


def test_one_single_pixel_image_trains():
    outputs = mdafnet().outputs(torch.randn(1, 3, 1, 1))
    assert all(logits.isfinite().all() for logits in outputs)


def test_deployed_form_is_the_same_function_without_batch_norm(network):
    image, keys = torch.randn(2, 3, 40, 33), list(network.state_dict())
    fast = deployed(network)
    assert not any(isinstance(layer, nn.BatchNorm2d) for layer in fast.modules())
    torch.testing.assert_close(fast(image), network(image), atol=1e-4, rtol=0)
    assert list(network.state_dict()) == keys


def test_prior_bias_starts_every_map_as_background():
    for logits in mdafnet(prior_bias=-5).outputs(batch()[0]):
        assert logits.mean().item() == pytest.approx(-5, abs=1)


def test_warm_up_keeps_every_parameter_in_the_graph_but_spares_the_final_convolution():
    network = mdafnet()
    training_loss(network, *batch(), torch.tensor(1.0)).backward()
    assert [name for name, weight in network.named_parameters() if weight.grad is None] == []
    assert not network.decode_head.final.weight.grad.any()
    assert network.backbone.stem.weight.grad.any()


@pytest.mark.parametrize("precision", [torch.float32, torch.bfloat16])
@pytest.mark.parametrize("fill", [0.0, 1.0])
def test_a_flat_frame_gives_finite_gradients(precision, fill):
    network, image, mask = mdafnet(), torch.zeros(2, 3, 32, 32), torch.full((2, 1, 32, 32), fill)
    with torch.autocast("cpu", enabled=precision is torch.bfloat16):
        loss = training_loss(network, image, mask, torch.tensor(0.0))
    loss.backward()
    assert loss.isfinite()
    assert all(weight.grad.isfinite().all() for weight in network.parameters())


@pytest.mark.parametrize("loss", [sls_loss, pytest.param(pooled_iou_loss, marks=pytest.mark.slow)])
def test_training_compiles_to_one_graph_that_outlasts_the_warm_up(loss):
    graphs = []

    def eager(graph, _):
        graphs.append(graph)
        return graph

    network, (image, mask) = mdafnet(), batch()
    compiled = torch.compile(training_loss, fullgraph=True, backend=eager)
    for warmup in (torch.tensor(1.0), torch.tensor(0.0)):
        arguments = network, image, mask, warmup, loss
        torch.testing.assert_close(compiled(*arguments), training_loss(*arguments))
    assert len(graphs) == 1

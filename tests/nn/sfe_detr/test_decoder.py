import math

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from mmir_plugin.errors import InputError
from mmir_plugin.nn.counting import count_parameters
from mmir_plugin.nn.sfe_detr.boxes import IGNORED, UNASSIGNED, Predictions, Targets
from mmir_plugin.nn.sfe_detr.criterion import Assignment, detection_losses
from mmir_plugin.nn.sfe_detr.decoder import SFEDETRDecoder
from mmir_plugin.nn.sfe_detr.head import SFEDETRHead
from mmir_plugin.nn.sfe_detr.network import SFEDETR

TARGETS = Targets.padded([torch.tensor([[0.4, 0.5, 0.2, 0.3]])], [torch.tensor([1])])


class Pyramid(nn.Module):
    def forward(self, images):
        return images, images[..., ::2, ::2]


def small_network(num_queries=10, **rules):
    decoder = SFEDETRDecoder(
        [3, 3], channels=16, hidden_channels=16, num_queries=num_queries, **rules
    )
    return SFEDETR(Pyramid(), decoder, SFEDETRHead(2, channels=16))


def test_the_size_is_rt_detrs():
    assert count_parameters(SFEDETRDecoder()) + count_parameters(SFEDETRHead(1)) == 3_917_940


def test_a_box_loss_reaches_the_layer_before_and_no_further():
    network = small_network()
    predictions = network.training_outputs(torch.rand(1, 3, 8, 8), TARGETS, 4).ordinary
    predictions.boxes[-1].sum().backward()
    reached = [bool(branch[-1].bias.grad.any()) for branch in network.bbox_head.box_branches]
    assert reached == [False, False, True, True]


def test_padding_queries_have_no_loss():
    predictions = Predictions(torch.randn(1, 1, 3, 2), torch.rand(1, 1, 3, 4))
    padded = Assignment(predictions, torch.tensor([[0, IGNORED, IGNORED]]), torch.tensor(1.0))
    first = Predictions(*(tensor[:, :, :1] for tensor in predictions))
    alone = Assignment(first, torch.tensor([[0]]), torch.tensor(1.0))
    assert_close(*detection_losses(padded, alone, TARGETS))


def test_parts_that_disagree_are_named():
    with pytest.raises(InputError, match=r"bbox_head\.num_layers is 3"):
        SFEDETR(Pyramid(), SFEDETRDecoder(num_layers=2), SFEDETRHead(1))
    with pytest.raises(InputError, match="given 2 levels"):
        SFEDETR(Pyramid(), SFEDETRDecoder(), SFEDETRHead(1))(torch.rand(1, 3, 8, 8))


def pixel_boxes(network, height, width):
    """Of every token, in a fixed order."""
    boxes = network(torch.rand(1, 3, height, width))[1][0] * torch.tensor([width, height] * 2)
    return torch.tensor(sorted(boxes.round(decimals=3).tolist()))


@pytest.mark.parametrize("size", [(20, 20), (24, 40)])
def test_boxes_start_at_the_same_size_in_pixels_on_any_input(size):
    sides = pixel_boxes(small_network(10_000), *size)[:, 2:]
    assert set(sides.round(decimals=1).flatten().tolist()) == {4, 8}


def test_relative_steps_move_a_box_by_the_same_pixels_on_any_input():
    network = small_network(10_000, relative_steps=True)
    network.bbox_head.box_branches[2][-1].bias.data = torch.tensor([1, -0.5, 0, math.log(2)])
    for size in [(20, 20), (24, 40)]:
        assert_close(pixel_boxes(network, *size)[0], torch.tensor([0.5 + 2, 0.5 - 1, 4, 8]))


def test_weights_bring_their_rules_and_those_with_none_bring_rt_detrs():
    trained, network = small_network(anchor_cells=2, relative_steps=True), small_network()
    network.load_state_dict(trained.state_dict())
    images = torch.rand(1, 3, 20, 20)
    assert_close(network(images), trained(images))

    weights = {name: x for name, x in trained.state_dict().items() if "box_rules" not in name}
    network.load_state_dict(weights)
    assert set((100 * network(images)[1][..., 2:]).round().flatten().tolist()) <= {5, 10}
    assert network.state_dict()["decoder.box_rules"].tolist() == [0, 0]


def test_the_matchability_aware_loss_is_its_equation():
    logits, boxes = (
        torch.tensor([[0.3, -1.0], [2.0, 0.5]]),
        torch.tensor([[0.4, 0.5, 0.1, 0.3]] * 2),
    )
    predictions = Predictions(logits[None, None], boxes[None, None])
    matched = Assignment(predictions, torch.tensor([[0, UNASSIGNED]]), torch.tensor(1.0))
    p, q = logits.sigmoid(), 0.5**1.5
    terms = -(p**1.5) * (1 - p).log()
    terms[0, 1] = -q * p[0, 1].log() - (1 - q) * (1 - p[0, 1]).log()
    assert_close(detection_losses(matched, matched, TARGETS, matchability=True)[0, 0], terms.sum())

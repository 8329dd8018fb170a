import pytest
import torch
from torch import nn
from torch.testing import assert_close

from mmir_plugin.errors import InputError
from mmir_plugin.nn.counting import count_parameters
from mmir_plugin.nn.sfe_detr.boxes import IGNORED, Predictions, Targets
from mmir_plugin.nn.sfe_detr.criterion import Assignment, detection_losses
from mmir_plugin.nn.sfe_detr.decoder import SFEDETRDecoder
from mmir_plugin.nn.sfe_detr.head import SFEDETRHead
from mmir_plugin.nn.sfe_detr.network import SFEDETR

TARGETS = Targets.padded([torch.tensor([[0.4, 0.5, 0.2, 0.3]])], [torch.tensor([1])])


class Pyramid(nn.Module):
    def forward(self, images):
        return images, images[..., ::2, ::2]


def small_network():
    decoder = SFEDETRDecoder([3, 3], channels=16, hidden_channels=16, num_queries=10)
    return SFEDETR(Pyramid(), decoder, SFEDETRHead(2, channels=16))


def test_the_size_is_rt_detrs():
    assert count_parameters(SFEDETRDecoder()) + count_parameters(SFEDETRHead(1)) == 3_917_940


def test_a_box_loss_reaches_the_layer_before_and_no_further():
    network = small_network()
    predictions, _, _ = network.training_outputs(torch.rand(1, 3, 8, 8), TARGETS, 4)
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

import pytest
import torch
from torch import nn

from mmir_plugin.nn.counting import count_macs, count_parameters


@pytest.mark.parametrize(
    ("layer", "macs"),
    [
        (nn.Conv2d(4, 6, 3, padding=1), 6 * 8 * 8 * 4 * 9),
        (nn.Conv2d(4, 6, (1, 3), stride=2, padding=(0, 1), groups=2), 6 * 4 * 4 * 2 * 3),
        (nn.ConvTranspose2d(4, 6, 2, stride=2), 6 * 16 * 16 * 4),
        (nn.Linear(8, 5), 4 * 8 * 8 * 5),
        (nn.BatchNorm2d(4), 4 * 256),
        (nn.LayerNorm(8), 4 * 256),
        (nn.AvgPool2d(2), 64),
        (nn.Upsample(scale_factor=2), 1024),
        (nn.Upsample(scale_factor=2, mode="bilinear"), 11 * 1024),
        (nn.Sequential(nn.SiLU(), nn.MaxPool2d(2)), 0),
    ],
)
def test_each_layer_counts_by_the_rule(layer, macs):
    assert count_macs(layer, lambda: layer(torch.zeros(1, 4, 8, 8))) == macs


def test_standard_attention_counts_nothing():
    attention, x = nn.MultiheadAttention(8, 2), torch.zeros(5, 1, 8)
    assert count_macs(attention, lambda: attention(x, x, x)) == 0


def test_a_shared_layer_has_one_set_of_parameters_and_works_twice():
    layer = nn.Linear(3, 3).requires_grad_(False)
    network = nn.Sequential(layer, layer, nn.BatchNorm1d(3))
    assert count_parameters(network) == 12 + 6
    assert count_macs(network, lambda: network(torch.zeros(2, 3))) == 2 * 18 + 4 * 6


def test_a_failed_run_leaves_no_hook():
    layer = nn.Linear(3, 3)
    with pytest.raises(RuntimeError):
        count_macs(layer, lambda: layer(torch.zeros(4)))
    assert not layer._forward_hooks

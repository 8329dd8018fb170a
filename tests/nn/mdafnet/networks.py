"""Networks that several test files share."""

import torch
from torch import nn

from mmir_plugin.nn.mdafnet.dafe import DAFE
from mmir_plugin.nn.mdafnet.msde import MSDE
from mmir_plugin.nn.mdafnet.network import MDAFNet
from mmir_plugin.nn.mdafnet.release import from_release
from mmir_plugin.nn.mdafnet.unet import CHANNELS, ResBlockDecoder, ResBlockEncoder
from tests.expected.release_weights import release_state_dict


def mdafnet(**head_options):
    widths, levels = [3, *CHANNELS], [1, 2, 3, 4]
    neck = nn.Sequential(
        MSDE(widths, levels=levels, edge_source="image"), DAFE(widths, levels=levels)
    )
    return MDAFNet(ResBlockEncoder(), ResBlockDecoder(**head_options), neck)


def released_mdafnet():
    """In eval mode, with stand-in weights that leave no gain or statistic at its trivial start."""
    network = mdafnet()
    weights = {key: torch.tensor(value) for key, value in release_state_dict().items()}
    network.load_state_dict(from_release(weights))
    return network.eval()

"""SFE-DETR at 640 with its blocks written as the paper's equations, beside the tuned path.

    python benchmarks/naive_detector.py [--rounds 10]

The naive form is eager and folded. Its shift-wise convolution is the tests' reference, tile by
tile; its omni-kernel is four convolutions, one of them 31 x 31; and Eqs. 12 and 14 run their FFTs.
Every other block is in today's deployed form, which flatters it. The times are the network's.
"""

import argparse
import copy
import sys
from functools import partial
from importlib import import_module
from pathlib import Path
from types import ModuleType

import torch
from torch import nn
from torch.fft import fft2, ifft2

from mmir_plugin.apis.bench.subject import Subject
from mmir_plugin.apis.bench.timing import time_paths
from mmir_plugin.deploy.exported import OpenVINORuntime
from mmir_plugin.deploy.pytorch import PyTorchRuntime
from mmir_plugin.deploy.tuning import convert
from mmir_plugin.deploy.verify import random_pictures
from mmir_plugin.nn.layers.fuse import deployed
from mmir_plugin.nn.sfe_detr.cspo import DualDomainAttention, OmniKernel
from mmir_plugin.nn.sfe_detr.large_kernels import ShiftWiseConv

# By its path, since some installed packages ship a `tests` of their own.
sys.modules["tests"] = tests = ModuleType("tests")
tests.__path__ = [str(Path(__file__).parents[1] / "tests")]
references = import_module("tests.nn.sfe_detr.test_equations")


def dual_domain(block, x):
    f = ifft2(block.frequency_scale(references.gap(x)) * fft2(x)).abs()
    g = block.channel_scale(references.gap(f)) * f
    return block.alpha * ifft2(block.gate(g) * fft2(block.signal(g))).abs() + block.beta * g


EQUATIONS = {
    ShiftWiseConv: references.shift_wise,
    OmniKernel: lambda block, x: sum(conv(x) for conv in block.convs),
    DualDomainAttention: dual_domain,
}


class Literal(nn.Module):
    """Holds its block out of the sight of `deployed`."""

    def __init__(self, block):
        super().__init__()
        self.forward = partial(EQUATIONS[type(block)], block)


def naive(network):
    network = copy.deepcopy(network).eval()
    for parent in list(network.modules()):
        for name, child in parent.named_children():
            if type(child) in EQUATIONS:
                setattr(parent, name, Literal(child))
    return deployed(network)


parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
parser.add_argument("--rounds", type=int, default=10)
rounds = parser.parse_args().rounds

subject, cpu = Subject.open("sfe-detr"), torch.device("cpu")
network, card = subject.network, subject.card
images = random_pictures(card, (1, 3, *subject.size))
tuned = OpenVINORuntime(convert(network, card))
tuned.tune([images.shape])
runtimes = {
    "naive": PyTorchRuntime(naive(network), card, device="cpu", plain=True),
    "plain": PyTorchRuntime(network, card, device="cpu", plain=True),
    "tuned": tuned,
}
jobs = {name: (partial(run, images), 1) for name, run in runtimes.items()}
result = subject.judged(time_paths(jobs, rounds, cpu), runtimes, images, rough=["tuned"])
print(f"matrix rate {result['matrix_gflop_per_second']:.0f} GFLOP/s")
for name, figures in result["paths"].items():
    ratio = result["paths"]["naive"]["milliseconds"] / figures["milliseconds"]
    print(
        f"{name:6}{figures['milliseconds']:7.0f} ms  {ratio:5.2f} x naive  "
        f"differs from plain by {figures['difference']:.0e}"
    )

"""Each block against its equation, written without the algebra that makes the block fast."""

import itertools
import math

import pytest
import torch
import torch.nn.functional as F
from torch.fft import fft2, ifft2

from mmir_plugin.nn.sfe_detr.cspo import CSPO, SPDConv
from mmir_plugin.nn.sfe_detr.encoder import MHMSA, MMIRAIFI
from mmir_plugin.nn.sfe_detr.isd import ISBlock
from mmir_plugin.nn.sfe_detr.large_kernels import DilatedReparamConv, LargeKernelConv, ShiftWiseConv
from mmir_plugin.nn.sfe_detr.neck import Fusion
from mmir_plugin.nn.sfe_detr.spectral import wide_depthwise
from tests.nn.sfe_detr.plain import (
    SIZES,
    assert_follows,
    assert_same,
    attend,
    cb,
    cbs,
    gap,
    noise,
    seasoned,
)


def shift_wise(block, x):
    channels, height, width = x.shape[1:]
    across = down = 0
    for i in range(4):
        tile = F.conv2d(x, block.tiles[:, i, None], padding=4, groups=channels)
        # After this padding, [12, 12] is the tile centred on the first pixel.
        tile, centre = F.pad(tile, (10, 10, 10, 10)), 12 + 5 * i - 7
        gates = block.gates[:, :, i].sigmoid()
        across = across + gates[0] * tile[..., 12 : 12 + height, centre : centre + width]
        down = down + gates[1] * tile[..., centre : centre + height, 12 : 12 + width]
    main = block.path_norms[0](across) + block.path_norms[1](down)
    return F.silu(block.norm(main + cb(block.small, x)))


def large_kernel(block, x):
    main = block.path_norms[0](F.conv2d(x, block.large, padding=9, groups=x.shape[1]))
    return F.silu(block.norm(main + cb(block.small, x)))


def dilated_reparam(block, x):
    assert [branch.conv.weight.shape[-1] for branch in block.branches] == [7, 5, 3, 3]
    return sum(map(cb, block.branches, [x] * 4, (1, 1, 2, 3), strict=True))


def inverted_shift(block, x):
    height, width = x.shape[2:]
    padded = F.pad(block.attention.norm(x), (0, -width % 7, 0, -height % 7))
    queries, keys, values = F.conv2d(padded, block.attention.qkv.weight).chunk(3, dim=1)
    rows, columns = padded.shape[2] // 7, padded.shape[3] // 7
    t = torch.zeros_like(padded)
    for row, column in itertools.product(range(rows), range(columns)):
        window = (..., slice(row, None, rows), slice(column, None, columns))
        tokens = (part[window].flatten(2) for part in (queries, keys, F.silu(values)))
        t[window] = attend(*tokens, 16).unflatten(2, (7, 7))
    t = t[..., :height, :width]
    return x + block.project(t + shift_wise(block.local.branch, t))


def transformer(block, x, update):
    y = block.attention_norm((x.flatten(2) + update).mT)
    hidden = F.gelu(block.feedforward[0](y))
    return block.feedforward_norm(y + block.feedforward[2](hidden)).mT.reshape(x.shape)


def aifi(block, x):
    codes = [
        [
            wave(at / 10000 ** (k / 8))
            for at in cell
            for wave in (math.sin, math.cos)
            for k in range(8)
        ]
        for cell in itertools.product(*map(range, x.shape[2:]))
    ]
    tokens, layer = x.flatten(2), block.attention
    placed = tokens + torch.tensor(codes, dtype=torch.float64).T
    weights, biases = layer.in_proj_weight.chunk(3), layer.in_proj_bias[:, None].chunk(3)
    sources = placed, placed, tokens
    projected = map(lambda w, t, b: w @ t + b, weights, sources, biases, strict=True)
    return transformer(block, x, layer.out_proj(attend(*projected, 4).mT).mT)


def mhmsa(block, x):
    reduced = cbs(block.reduce, x)
    scales = zip(block.scales, (3, 5, 7), strict=True)
    summed = sum(cbs(point, cbs(depth, reduced, dilation)) for (depth, point), dilation in scales)
    pooled = F.adaptive_avg_pool2d(cbs(block.blend, summed) * x, 16)
    keys, values = cbs(block.key_value, pooled).flatten(2).chunk(2, dim=1)
    gate = block.channel_gate[2](F.relu6(block.channel_gate[0](gap(x).flatten(1)))).sigmoid()
    tokens = x.flatten(2)
    return transformer(block, x, attend(tokens, keys, values, 4) + tokens * gate[..., None])


def cspo(block, x):
    mixed, dual = cbs(block.mix_in, x), block.attention
    z = mixed[:, :8]
    u = F.gelu(block.core_in(z))
    f = ifft2(dual.frequency_scale(gap(u)) * fft2(u)).abs()
    g = dual.channel_scale(gap(f)) * f
    h = dual.alpha * ifft2(dual.gate(g) * fft2(dual.signal(g))).abs() + dual.beta * g
    core = block.core_out(F.relu(z + h + sum(conv(u) for conv in block.kernels.convs)))
    return cbs(block.mix_out, torch.cat([core, mixed[:, 8:]], dim=1))


def fusion(block, x):
    y = cbs(block.main, x)
    for unit in block.units:
        y = F.silu(cb(unit.branches[0], y) + cb(unit.branches[1], y))
    return cbs(block.out, y + cbs(block.shortcut, x))


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("size", SIZES)
@pytest.mark.parametrize(
    ("make", "equation"),
    [
        (ShiftWiseConv, shift_wise),
        (LargeKernelConv, large_kernel),
        (DilatedReparamConv, dilated_reparam),
        (ISBlock, inverted_shift),
        (MMIRAIFI, aifi),
        (MHMSA, mhmsa),
        (CSPO, cspo),
        (lambda channels: Fusion(channels, 16, norm=torch.nn.BatchNorm2d), fusion),
    ],
)
def test_a_block_and_its_gradients_follow_the_equation(make, equation, size, training):
    assert_follows(seasoned(make(32)).train(training), equation, noise(32, size))


@pytest.mark.parametrize("size", [(8, 8), (6, 10), (7, 9)])
def test_spd_is_one_strided_convolution_of_twice_the_size(size):
    block, x = seasoned(SPDConv(3, 5)), noise(3, size)
    kernel = torch.zeros(5, 3, 6, 6, dtype=torch.float64)
    phases = zip([(0, 0), (1, 0), (0, 1), (1, 1)], block.conv.conv.weight.chunk(4, 1), strict=True)
    for (row, column), weights in phases:
        kernel[..., row::2, column::2] = weights
    expected = F.silu(block.conv.norm(F.conv2d(F.pad(x, (2, 3, 2, 3)), kernel, stride=2)))
    assert_same(block(x, [math.ceil(side / 2) for side in size]), expected)


@pytest.mark.parametrize("size", SIZES)
def test_a_row_and_a_column_by_fft_as_on_a_gpu(size):
    block, x = seasoned(ShiftWiseConv(4)), noise(4, size)
    kernels = block.kernels()
    expected = [F.conv2d(x, kernel, padding="same", groups=4) for kernel in kernels]
    assert_same(wide_depthwise(x, kernels), expected)


@pytest.mark.parametrize("make", [ISBlock, MMIRAIFI, MHMSA])
def test_the_unfused_attention_of_bfloat16_training_is_the_same(make, monkeypatch):
    block, x = seasoned(make(32)), noise(32, (9, 12))
    fused = block(x)
    monkeypatch.setattr("mmir_plugin.nn.sfe_detr.encoder.unfused_is_faster", lambda _: True)
    with torch.profiler.profile() as profile:
        unfused = block(x)
    assert not any("scaled_dot_product" in event.name for event in profile.events())
    assert_same(unfused, fused)


def test_cspo_has_finite_gradients_where_its_magnitudes_are_zero():
    block = CSPO(8)
    with torch.no_grad():
        for name, parameter in block.named_parameters():
            parameter.fill_(1.0 if name.endswith("alpha") else 0.0)
    block(torch.zeros(2, 8, 6, 6)).sum().backward()
    assert all(parameter.grad.isfinite().all() for parameter in block.parameters())


def test_aifi_places_a_non_square_map_as_transformers_does():
    from transformers.models.rt_detr.modeling_rt_detr import RTDetrSinePositionEmbedding

    from mmir_plugin.nn.sfe_detr.encoder import position_encoding

    theirs = RTDetrSinePositionEmbedding(256)(7, 4, torch.device("cpu"), torch.float32)
    torch.testing.assert_close(position_encoding(torch.zeros(1, 256, 4, 7)), theirs[0])

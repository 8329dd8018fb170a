import pytest
import torch
import torch.nn.functional as F
from torch import nn

from mmir_plugin.errors import InputError
from mmir_plugin.nn.mdafnet.dafe import AFM, DAFE, AdaptiveResidual
from mmir_plugin.nn.mdafnet.msde import (
    MSDE,
    DualPathFusion,
    ProductFusion,
    SumFusion,
    TriplePathFusion,
)

both_necks = pytest.mark.parametrize("neck", [MSDE, DAFE])


def pyramid(widths=(8, 12, 20), sizes=((21, 30), (11, 15), (3, 2))):
    """Odd sizes and uneven strides, as a stock backbone may give."""
    return [torch.randn(2, width, *size) for width, size in zip(widths, sizes, strict=True)]


def test_afm_follows_equations_12_and_13():
    afm, x = AFM(5).double(), torch.randn(2, 5, 9, 12, dtype=torch.float64)
    for weight in afm.parameters():
        nn.init.normal_(weight)

    low = F.avg_pool2d(F.pad(x, (3, 3, 0, 0), mode="reflect"), (1, 7), stride=1)
    y = afm.row_low * low + (afm.row_high + 1) * (x - low)
    low = F.avg_pool2d(F.pad(y, (0, 0, 3, 3), mode="reflect"), (7, 1), stride=1)
    y = afm.column_low * low + (afm.column_high + 1) * (y - low)
    torch.testing.assert_close(afm(x), afm.input_gain * x + afm.output_gain * y)


@pytest.mark.parametrize(
    ("block", "equation"),
    [
        (TriplePathFusion(), lambda f, e: 0.5 * f + 0.3 * f * e + 0.2 * e),
        (DualPathFusion(), lambda f, e: (5 * f + 2 * e) / 7),
        (SumFusion(), torch.add),
        (ProductFusion(), torch.mul),
        (AdaptiveResidual(0.9), lambda f, e: 0.9 * f + 0.1 * e),
        (AdaptiveResidual(1.5), lambda f, e: f),
    ],
)
def test_blends_start_as_documented(block, equation):
    feature, other = torch.randn(2, 1, 4, 5, 5)
    torch.testing.assert_close(block(feature, other), equation(feature, other))


def test_fusion_weights_are_clamped_then_normalised():
    fusion, (feature, edge) = TriplePathFusion(), torch.randn(2, 1, 4, 5, 5)
    fusion.load_state_dict({"weights": torch.tensor([3.0, -1.0, 0.25])})
    torch.testing.assert_close(fusion(feature, edge), 0.8 * feature + 0.2 * edge)
    fusion.load_state_dict({"weights": -torch.ones(3)})
    assert fusion(feature, edge).isfinite().all()


@both_necks
@pytest.mark.parametrize("order", [1, -1], ids=["finest first", "coarsest first"])
def test_every_level_changes_and_keeps_its_shape(neck, order):
    features = pyramid()[::order]
    outputs = neck([x.shape[1] for x in features])(features)
    for before, after in zip(features, outputs, strict=True):
        assert after.shape == before.shape and not torch.allclose(after, before)


@both_necks
def test_other_levels_pass_through(neck):
    features = pyramid()
    outputs = neck([8, 12, 20], levels=[0, 2])(features)
    assert [a is b for a, b in zip(features, outputs, strict=True)] == [False, True, False]


def test_dafe_takes_a_longer_wavelet():
    haar, symlet, features = DAFE([8, 12, 20]), DAFE([8, 12, 20], wavelet="sym4"), pyramid()
    symlet.load_state_dict(haar.state_dict())
    for first, second in zip(haar(features), symlet(features), strict=True):
        assert first.shape == second.shape and not torch.allclose(first, second)


@both_necks
def test_wrong_widths_name_the_right_ones(neck):
    with pytest.raises(InputError, match=r"Set in_channels=\[8, 12, 20\]"):
        neck([8, 12, 24])(pyramid())


@both_necks
@pytest.mark.parametrize("levels", [[], [0, 0], [3], [-1]])
def test_bad_levels_are_refused(neck, levels):
    with pytest.raises(InputError, match="distinct indices"):
        neck([8, 12, 20], levels=levels)


def test_msde_names_the_right_order():
    with pytest.raises(InputError, match=r"Set levels=\[0, 2\]"):
        MSDE([8, 12, 20], levels=[2, 0])(pyramid())


@pytest.mark.parametrize(("option", "value"), [("edge_source", "input"), ("width", 0)])
def test_bad_msde_options_are_named(option, value):
    with pytest.raises(InputError, match=option):
        MSDE([8, 12, 20], **{option: value})


def test_a_strip_needs_a_centre():
    with pytest.raises(InputError, match="odd"):
        AFM(4, strip=6)

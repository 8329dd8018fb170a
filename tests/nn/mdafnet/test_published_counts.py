"""The shipped configs against the parameters and FLOPs of the paper's Tables II to V."""

from functools import cache

import pytest

from mmir_plugin import config_path
from mmir_plugin.apis.summary import summarize_config

# The paper leaves out DAFE's bare weights: six vectors over 240 channels, and four pairs.
AFM_VECTORS, RESIDUAL_SCALARS = 6 * 240, 4 * 2


@cache
def summary(name):
    return summarize_config(config_path(f"mdafnet/{name}.py"))


@pytest.mark.parametrize(
    ("name", "parameters", "gflops"),
    [
        ("ablations/baseline", 4_065_513, 6.11),
        ("ablations/msde", 4_187_644, 6.59),
        ("ablations/dafe", 4_332_001, 6.36),
        ("mdafnet_irstd1k", 4_454_132, 6.83),
    ],
)
def test_table_2(name, parameters, gflops):
    assert summary(name)["parameters"] == parameters
    assert summary(name)["gflops"] == pytest.approx(gflops, rel=0.01)


@pytest.mark.parametrize(
    ("name", "left_out", "millions", "gflops"),
    [
        ("msde_width3", 0, 4.187, 6.565),
        ("msde", 0, 4.188, 6.587),
        ("msde_width5", 0, 4.188, 6.609),
        ("msde_width6", 0, 4.188, 6.631),
        ("dafe", AFM_VECTORS + RESIDUAL_SCALARS, 4.331, 6.357),
        ("dafe_no_wavelet", AFM_VECTORS + RESIDUAL_SCALARS, 4.153, 6.504),
        ("dafe_no_mskp", AFM_VECTORS + RESIDUAL_SCALARS, 4.440, 6.413),
        ("dafe_no_afm", RESIDUAL_SCALARS, 4.331, 6.353),
        ("dafe_no_adaptive_residual", AFM_VECTORS, 4.331, 6.357),
    ],
)
def test_tables_3_and_5(name, left_out, millions, gflops):
    ours = summary(f"ablations/{name}")
    assert round((ours["parameters"] - left_out) / 1e6, 3) == millions
    assert ours["gflops"] == pytest.approx(gflops, rel=0.01)


@pytest.mark.parametrize(
    ("name", "whole", "removed"),
    [
        ("msde_width3", "msde", 288),  # two 8-to-8 CBS blocks, and 8 inputs of the 16 combinations
        ("msde_width5", "msde", -288),
        ("msde_width6", "msde", -2 * 288),
        ("msde_sum_fusion", "msde", 4 * 3),
        ("msde_product_fusion", "msde", 4 * 3),
        ("msde_dual_path_fusion", "msde", 4),
        ("dafe_no_afm", "dafe", AFM_VECTORS),
        ("dafe_no_adaptive_residual", "dafe", RESIDUAL_SCALARS),
    ],
)
def test_changes_too_small_for_the_papers_rounding(name, whole, removed):
    ours, reference = (summary(f"ablations/{row}")["parameters"] for row in (name, whole))
    assert reference - ours == removed

from pathlib import Path

import pytest

from mmir_plugin.apis.summary import summarize_config

CONFIGS = Path(__file__).parents[2] / "configs" / "sfe_detr"


@pytest.mark.parametrize(
    ("name", "parameters", "folded", "gflops", "papers_millions"),
    [
        ("rtdetr_r18", 20_083_028, 19_873_044, 56.94, 19.9),
        ("ablations/isd", 14_185_044, 13_900_180, 46.95, 14.0),
        ("ablations/mhmsa", 20_120_404, 19_908_628, 57.11, 20.0),
        ("ablations/sfe_fpn", 20_697_556, 20_487_060, 65.17, 20.3),
        ("ablations/isd_mhmsa", 14_222_420, 13_935_764, 47.12, 14.0),
        ("ablations/isd_sfe_fpn", 14_799_572, 14_514_196, 55.18, 14.4),
        ("sfe_detr", 14_836_948, 14_549_780, 55.36, 14.3),
        ("ablations/p2", 21_358_452, 21_084_020, 94.02, 21.4),
    ],
)
def test_the_shipped_configs_have_the_papers_sizes(
    name, parameters, folded, gflops, papers_millions
):
    summary = summarize_config(CONFIGS / f"{name}_scut_head.py")
    assert (summary["parameters"], summary["deployed_parameters"]) == (parameters, folded)
    assert summary["gflops"] == pytest.approx(gflops, rel=0.005)
    assert summary["deployed_parameters"] / 1e6 == pytest.approx(papers_millions, rel=0.02)

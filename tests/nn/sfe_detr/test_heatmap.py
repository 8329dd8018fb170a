import torch

from mmir_plugin.nn.sfe_detr.heatmap import layer_cam


def test_heat_lies_where_confident_queries_read_in_proportion_to_their_evidence():
    fine, coarse = torch.ones(1, 2, 8, 8), torch.ones(1, 2, 4, 4)
    fine[0, :, 7, 7] = 100  # bright, but read by no query

    def classify(levels):
        at = levels[0][0, 0]
        logits = [4 * at[1, 2], 2 * at[5, 6] - at[3, 3], at[6, 0] - 9 + 0 * levels[1].sum()]
        return torch.stack(logits).view(1, 3, 1)

    expected = torch.zeros(1, 8, 8)
    expected[0, 1, 2], expected[0, 5, 6] = 1, 0.5
    with torch.no_grad():
        assert torch.equal(layer_cam([fine, coarse], classify, (8, 8)), expected)


def test_no_evidence_gives_an_empty_map():
    heat = layer_cam([torch.zeros(2, 1, 2, 2)], lambda levels: levels[0][:, 0], (4, 4))
    assert torch.equal(heat, torch.zeros(2, 4, 4))

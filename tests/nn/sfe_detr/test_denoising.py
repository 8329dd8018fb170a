import torch
from hypothesis import given
from hypothesis import strategies as st

from mmir_plugin.nn.sfe_detr.boxes import IGNORED, UNASSIGNED, Targets, to_corners
from mmir_plugin.nn.sfe_detr.denoising import noisy_queries

CLASSES, PAIRS = 4, 12
batches = st.lists(st.integers(0, 30), min_size=1, max_size=3)


def targets_of(counts):
    """Boxes so far from the edges that no noise is clipped."""
    boxes = [torch.tensor([0.4, 0.4, 0.02, 0.02]) + 0.1 * torch.rand(n, 4) for n in counts]
    return Targets.padded(boxes, [torch.randint(CLASSES, (n,)) for n in counts])


@given(batches)
def test_each_group_has_a_positive_and_a_negative_for_each_box_up_to_the_cap(counts):
    noisy = noisy_queries(targets_of(counts), CLASSES, PAIRS)
    assert noisy.boxes.shape == (len(counts), 2 * PAIRS, 4)
    assert torch.equal(noisy.labels == CLASSES, noisy.assigned == IGNORED)
    groups = max(1, PAIRS // max(1, *counts))
    for assigned, count in zip(noisy.assigned, counts, strict=True):
        assert (assigned[noisy.groups >= groups] == IGNORED).all()
        for group in range(groups):
            members = assigned[noisy.groups == group].tolist()
            positives = [index for index in members if index >= 0]
            assert len(set(positives)) == len(positives) == min(count, PAIRS)
            assert members.count(UNASSIGNED) == len(positives)
            assert set(positives) <= set(range(count))


@given(batches)
def test_a_query_sees_the_ordinary_ones_and_its_own_group_alone(counts):
    noisy = noisy_queries(targets_of(counts), CLASSES, PAIRS)
    blocked, groups = noisy.blocked(5), noisy.groups.tolist()
    assert not blocked[:, -5:].any()
    assert blocked[-5:, :-5].all()
    assert blocked[:-5, :-5].tolist() == [[a != b for b in groups] for a in groups]


def test_how_far_corners_move_and_how_often_labels_change():
    targets = targets_of([10])
    noisy = noisy_queries(targets, CLASSES, 4000)
    boxes, labels = targets.at(noisy.assigned[:, :4000].tile(2))
    moves = (to_corners(noisy.boxes) - to_corners(boxes)) / (boxes[..., 2:].tile(2) / 2)
    positive, negative = moves[0, :4000], moves[0, 4000:]
    assert 0.99 < positive.abs().max() < 1.001 and positive.mean().abs() < 0.02
    negative = negative[(noisy.boxes[0, 4000:, 2:] > 0).all(1)]  # sides that did not cross
    assert 0.999 < negative.abs().min() < 1.01 and 1.99 < negative.abs().max() < 2.001
    changed = (noisy.labels != labels).float().mean()
    assert abs(changed - 0.25 * (CLASSES - 1) / CLASSES) < 0.02


def test_every_box_of_a_crowd_gets_its_turn():
    targets = targets_of([40])
    drawn = torch.cat([noisy_queries(targets, CLASSES, PAIRS).assigned for _ in range(40)])
    assert set(drawn[:, :PAIRS].flatten().tolist()) == set(range(40))

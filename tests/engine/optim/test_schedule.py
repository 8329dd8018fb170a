import pytest
import torch
from mmengine.optim import CosineAnnealingLR, LinearLR

from mmir_plugin.engine.optim.schedule import MMIRWarmupCosineLR


def rates(steps, make_schedulers):
    optimizer = torch.optim.SGD([torch.zeros(1, requires_grad=True)], lr=0.3)
    schedulers, seen = make_schedulers(optimizer), []
    for _ in range(steps):
        seen.append(optimizer.param_groups[0]["lr"])
        optimizer.step()
        for scheduler in schedulers:
            scheduler.step()
    return seen


@pytest.mark.parametrize(("steps", "warmup"), [(400, 20), (80, 10)])
def test_it_is_mmengines_two_schedulers_with_a_capped_warm_up(steps, warmup):
    options = dict(warmup_steps=20, start=0.1, floor=0.02, by_epoch=False, end=steps)
    ours = rates(steps, lambda optimizer: [MMIRWarmupCosineLR(optimizer, **options)])
    theirs = rates(
        steps,
        lambda optimizer: [
            LinearLR(optimizer, start_factor=0.1, end=warmup),
            CosineAnnealingLR(optimizer, eta_min_ratio=0.02, begin=warmup, end=steps),
        ],
    )
    assert ours == pytest.approx(theirs)

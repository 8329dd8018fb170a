import numpy as np
import pytest
from mmcv.transforms import Resize
from mmengine import Config

from mmir_plugin.engine.checkpoints.card import card_for


def card_with(*steps):
    pipeline = [dict(type="mmdet.LoadImageFromFile"), *steps, dict(type="PackDetInputs")]
    return card_for(Config(dict(model={}, test_pipeline=pipeline)), ["face"])


@pytest.mark.parametrize("name", ["Resize", "mmdet.Resize", Resize])
@pytest.mark.parametrize("scale", [(96, 64), 80])
def test_a_toolboxs_stretch_gives_the_size_that_it_makes(name, scale):
    card = card_with(dict(type=name, scale=scale, keep_ratio=False))
    resized = Resize(scale, keep_ratio=False)(dict(img=np.zeros((10, 20, 3), np.uint8)))
    assert card.size == list(resized["img"].shape[:2]) and not card.foreign_steps


@pytest.mark.parametrize(
    "steps",
    [
        [dict(type="Resize", scale=(96, 64), keep_ratio=True)],
        [dict(type="Resize", scale_factor=2.0)],
        [dict(type="ResizeFrame", size=(64, 64)), dict(type="Resize", scale=96)],
        [dict(type="ResizeFrame", size=(64, 64)), dict(type="Pad", size=(96, 96))],
        [dict(type="CLAHE")],
    ],
)
def test_any_other_step_is_recorded(steps):
    assert card_with(*steps).foreign_steps == [steps[-1]["type"]]

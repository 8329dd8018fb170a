import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from mmir_plugin.errors import InputError
from mmir_plugin.nn.sfe_detr.mosaic import Mosaic, Scene

SIZE = (60, 84)


def scene(*boxes, label=0, ignored=False):
    """White boxes on black."""
    image = torch.zeros(3, *SIZE, dtype=torch.uint8)
    for left, top, right, bottom in boxes:
        image[:, top:bottom, left:right] = 255
    corners, count = torch.tensor(boxes).float().reshape(-1, 4), (len(boxes),)
    return Scene(image, corners, torch.full(count, label), torch.full(count, ignored))


@given(st.integers(0, 10_000), st.integers(1, 3), st.floats(0, 1))
def test_boxes_cover_the_objects_and_nothing_else(seed, grid, aimed):
    torch.manual_seed(seed)
    scenes = [scene((5, 9, 17, 19), (50, 30, 62, 46)), scene(), scene((70, 2, 84, 12), label=1)]
    before = [part.clone() for one in scenes for part in one]
    joined = Mosaic(size=SIZE, grid=grid, aimed=aimed, hsv=(0, 0, 0)).join(scenes)
    assert joined.image.shape == (3, *SIZE)
    bright = joined.image[0] > 190
    for left, top, right, bottom in joined.boxes.round().long().tolist():
        assert bright[top + 1 : max(bottom - 1, 0), left + 1 : max(right - 1, 0)].all()
    for left, top, right, bottom in joined.boxes.round().long().tolist():
        bright[top:bottom, left:right] = False
    assert not bright.any()
    assert all(map(torch.equal, before, (part for one in scenes for part in one), strict=True))


def test_an_aimed_crop_holds_a_whole_object_at_its_own_scale():
    torch.manual_seed(0)
    mosaic = Mosaic(size=SIZE, aimed=1, scale=(1, 1))
    for _ in range(20):
        joined = mosaic.join([scene((70, 3, 76, 8))])
        assert (joined.boxes[:, 2:] - joined.boxes[:, :2]).tolist() == [[6, 5]] * 4
        assert not joined.ignored.any()


def test_a_sliver_is_ignored_and_so_is_what_was():
    torch.manual_seed(0)
    mosaic, verdicts = Mosaic(size=SIZE, aimed=0, scale=(1, 1)), set()
    for _ in range(20):
        joined = mosaic.join([scene((30, 20, 50, 40))])
        areas = (joined.boxes[:, 2:] - joined.boxes[:, :2]).prod(1)
        assert torch.equal(joined.ignored, areas < 200)
        verdicts |= set(joined.ignored.tolist())
        assert mosaic.join([scene((30, 20, 50, 40), ignored=True)]).ignored.all()
    assert verdicts == {False, True}


def test_a_rare_class_is_aimed_at_by_the_root_of_its_count():
    torch.manual_seed(0)
    scenes = [scene((9, 9, 12, 12), label=1), *[scene((9, 9, 12, 12))] * 16]
    mosaic = Mosaic(size=SIZE, grid=3, aimed=1, hsv=(0, 0, 0), scale=(1, 1))
    rare = sum(int(mosaic.join(scenes).labels.sum()) for _ in range(100))
    assert rare / 800 == pytest.approx(1 / (1 + 4), abs=0.04)  # the ninth crop is the last scene's


@pytest.mark.parametrize("option", [dict(grid=0), dict(aimed=75)])
def test_a_wrong_option_is_named(option):
    with pytest.raises(InputError, match=next(iter(option))):
        Mosaic(**option)

from collections import Counter
from functools import partial

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageFilter, ImageOps

from mmir_plugin.errors import InputError
from mmir_plugin.nn.mdafnet import augment
from mmir_plugin.nn.mdafnet.augment import aimed_crop, flip_and_turn, gain_and_offset, paper_augment

sides = st.integers(1, 70)


def noise(height, width, channels=1):
    image = torch.randint(256, (channels, height, width), dtype=torch.uint8)
    return image, (image[:1] > 200).to(torch.uint8)


def script_draws(monkeypatch, **draws):
    """Makes each of the module's random helpers return the given values in turn."""
    for name, values in draws.items():
        monkeypatch.setattr(augment, f"_{name}", lambda *_, values=iter(values): next(values))  # noqa: B008


@pytest.mark.parametrize("sigma", [None, 0.3, 0.95])
@pytest.mark.parametrize(
    ("mirror", "new_size", "top", "left"),
    [(False, (33, 22), 0, 0), (True, (79, 53), 0, 9), (True, (128, 86), 22, 40)],
)
def test_paper_recipe_is_pillows(monkeypatch, mirror, new_size, top, left, sigma):
    image, mask = noise(61, 91)
    script_draws(
        monkeypatch, chance=[mirror, sigma], integer=[new_size[0], top, left], uniform=[sigma]
    )

    def with_pillow(x, resample):
        picture = Image.fromarray(x[0].numpy())
        picture = ImageOps.mirror(picture) if mirror else picture
        return picture.resize(new_size, resample).crop((left, top, left + 64, top + 64))

    expected = with_pillow(image, Image.Resampling.BILINEAR)
    if sigma:
        expected = expected.filter(ImageFilter.GaussianBlur(sigma))
    ours, our_mask = paper_augment(image.float(), mask, size=64)
    error = np.abs(ours[0].numpy() - np.asarray(expected))
    assert error.max() <= 4  # Pillow rounds after each of eight passes
    np.testing.assert_array_equal(our_mask[0], with_pillow(mask, Image.Resampling.NEAREST))


def test_paper_recipe_scales_the_long_side_from_half_to_twice_the_crop():
    # A 2:1 frame's height never outgrows the crop, so it gives the scale away.
    image, mask = torch.ones(1, 20, 40), torch.ones(1, 20, 40)
    heights = {int(paper_augment(image, mask, size=16)[1][0, :, 0].sum()) for _ in range(300)}
    assert heights == set(range(4, 17))


@given(sides, sides, sides)
def test_paper_recipe_takes_any_frame(height, width, size):
    image, mask = paper_augment(*noise(height, width, 3), size=size)
    assert image.shape == (3, size, size) and mask.shape == (1, size, size)
    assert image.min() >= 0 and image.max() < 255.001 and mask.max() <= 1


@given(sides, sides, sides, st.sampled_from([0, 1]))
def test_crops_keep_dtype_and_alignment(height, width, size, aimed):
    image, mask = aimed_crop(*noise(height, width, 3), size=size, aimed=aimed)
    assert image.shape == (3, size, size) and image.dtype == mask.dtype == torch.uint8
    assert torch.equal(mask.bool(), image[:1] > 200)


@given(st.integers(0, 46), st.integers(0, 35))
def test_an_aimed_crop_holds_the_whole_target_wherever_it_is(top, left):
    mask = torch.zeros(1, 50, 40)
    mask[:, top : top + 4, left : left + 5] = 1
    assert aimed_crop(mask, mask, size=8, aimed=1)[1].sum() == 20


def test_aiming_favours_no_target_and_no_place():
    mask = torch.zeros(1, 100, 100)
    mask[:, 20, 20] = mask[:, 70:73, 70:73] = 1
    crops = [aimed_crop(mask, mask, size=4)[1] for _ in range(800)]
    areas = Counter(int(crop.sum()) for crop in crops)
    assert [areas[area] / 800 for area in (0, 1, 9)] == pytest.approx(
        [0.25, 0.375, 0.375], abs=0.06
    )
    assert len({int(crop.argmax()) for crop in crops if crop.sum() == 1}) == 16


def test_a_frame_without_targets_is_cropped_anywhere():
    image, mask = torch.arange(25).view(1, 5, 5), torch.zeros(1, 5, 5)
    corners = {int(aimed_crop(image, mask, size=4, aimed=1)[0][0, 0, 0]) for _ in range(60)}
    assert corners == {0, 1, 5, 6}


def test_a_small_frame_is_continued_by_its_mirror_image():
    image, mask = noise(3, 7)
    expected = np.pad(image, ((0, 0), (0, 7), (0, 3)), mode="symmetric")
    np.testing.assert_array_equal(aimed_crop(image, mask, size=10)[0], expected)


def test_flip_and_turn_draws_all_eight_evenly():
    image, seen = torch.arange(6).view(1, 2, 3), Counter()
    for _ in range(800):
        turned, mask = flip_and_turn(image, image + 1)
        assert torch.equal(mask, turned + 1)
        seen[str(turned.tolist())] += 1
    assert len(seen) == 8 and min(seen.values()) > 70


def test_gain_and_offset_fill_their_ranges_and_clamp():
    image, mask = torch.tensor([[[0, 100, 110, 255]]], dtype=torch.uint8), torch.ones(1, 1, 4)
    drawn = torch.stack([gain_and_offset(image, mask)[0].flatten() for _ in range(500)])
    gains = (drawn[:, 2] - drawn[:, 1]) / 10
    assert torch.stack(gains.aminmax()).tolist() == pytest.approx([0.7, 1.3], abs=0.01)
    offsets = drawn[:, 1] - 100 * gains
    assert torch.stack(offsets.aminmax()).tolist() == pytest.approx([-30, 30], abs=1)
    assert drawn.aminmax() == (0, 255)


@pytest.mark.parametrize(
    "transform",
    [partial(paper_augment, size=16), partial(aimed_crop, size=16), flip_and_turn, gain_and_offset],
)
def test_a_seed_repeats_the_result_and_inputs_stay_unchanged(transform):
    inputs = [x.float() for x in noise(30, 40)]
    originals, results = [x.clone() for x in inputs], []
    for _ in range(2):
        torch.manual_seed(1)
        results.append([transform(*inputs) for _ in range(5)])
    torch.testing.assert_close(*results)
    torch.testing.assert_close(inputs, originals)


@pytest.mark.parametrize(
    ("transform", "options", "named"),
    [
        (paper_augment, {"size": (256, 256)}, "size="),
        (aimed_crop, {"size": 0}, "size="),
        (aimed_crop, {"size": 8, "aimed": 75}, "aimed="),
    ],
)
def test_bad_options_are_named(transform, options, named):
    with pytest.raises(InputError, match=named):
        transform(*noise(9, 9), **options)


def coordinates(height, width):
    return torch.stack(torch.meshgrid(torch.arange(height), torch.arange(width), indexing="ij"))


@given(st.integers(0, 99), st.integers(0, 79), st.sampled_from([4, 16, 32, 128]))
def test_a_mined_crop_holds_its_false_alarm_even_at_the_border(y, x, size):
    places = torch.tensor([[50, 40, 0.0], [y, x, 0.3]])
    empty = torch.zeros(1, 100, 80)
    crop, _ = aimed_crop(coordinates(100, 80), empty, places, size=size, mined=1)
    reach = 8 if size < 16 else 0  # a crop smaller than the surround lies somewhere in it
    assert (crop - torch.tensor([y, x])[:, None, None]).abs().amax(0).min() <= reach


def test_zoomed_crops_keep_the_mask_on_its_target():
    torch.manual_seed(0)
    mask = torch.zeros(1, 90, 90, dtype=torch.uint8)
    mask[:, 40:50, 30:40] = 1
    areas = []
    for _ in range(60):
        crop, label = aimed_crop(mask * 200, mask, size=32, aimed=1, zoom=(0.5, 2))
        assert label.shape == (1, 32, 32) and label.dtype == torch.uint8
        assert (crop[label == 1] > 99.9).all() and (crop[label == 0] < 100.1).all()
        areas.append(int(label.sum()))
    assert 16 <= min(areas) < 45 and 250 < max(areas) <= 441 and areas.count(100) >= 20


def test_sensor_faults_are_grey_and_a_blank_frame_loses_its_targets():
    torch.manual_seed(0)
    image, mask = (x.expand(3, -1, -1)[:n] for x, n in zip(noise(64, 64), (3, 1), strict=True))
    assert torch.equal(augment.sensor_faults(image, mask, share=0, blank=0)[0], image.float())
    faulty, kept = augment.sensor_faults(image, mask, share=1, blank=0)
    assert torch.equal(kept, mask) and torch.equal(faulty[0], faulty[2])
    assert 0 < (faulty - image).abs().median() < 6
    blank, cleared = augment.sensor_faults(image, mask, blank=1)
    assert not cleared.any() and blank.std() < 10


def test_a_mosaic_is_its_crops_in_reading_order():
    crops = torch.randn(8, 3, 4, 5)
    expected = [np.block([[a, b], [c, d]]) for a, b, c, d in crops.view(2, 4, 3, 4, 5).numpy()]
    np.testing.assert_array_equal(augment.join_crops(crops, 2), expected)
    with pytest.raises(InputError, match="joins 9 crops, but a batch has 8"):
        augment.join_crops(crops, 3)

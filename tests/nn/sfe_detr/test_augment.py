import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.colors import hsv_to_rgb, rgb_to_hsv

from mmir_plugin.data.media.resize import resize_image
from mmir_plugin.errors import InputError
from mmir_plugin.nn.sfe_detr.augment import Augmentation, adjust_hsv

STILL = dict(scale=(1, 1), shift=0, hsv=(0, 0, 0), flip=0)
NOISE = np.random.default_rng(0).integers(256, size=(90, 150, 3), dtype=np.uint8)
NO_BOXES = torch.zeros(0, 4)


@pytest.mark.parametrize("size", [(32, 48), (128, 96), (90, 150)])
@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_with_nothing_drawn_it_is_the_test_resize(size, dtype):
    pixels = NOISE.astype(dtype)
    image, boxes, _ = Augmentation(size=size, **STILL)(
        torch.from_numpy(pixels).permute(2, 0, 1), torch.tensor([[0.0, 45, 75, 90]])
    )
    difference = image.permute(1, 2, 0).float().numpy() - resize_image(pixels, size)
    assert np.abs(difference).max() <= (1 if dtype == np.uint8 else 0.01)  # rounding
    assert boxes[0].tolist() == pytest.approx([0, size[0] / 2, size[1] / 2, size[0]])


@given(st.integers(0, 10_000), st.integers(0, 120), st.integers(0, 60))
def test_a_box_follows_its_pixels(seed, x, y):
    torch.manual_seed(seed)
    image = torch.zeros(3, 90, 150)
    image[0, y : y + 30, x : x + 30] = 255
    augment = Augmentation(size=(96, 128), hsv=(0, 0, 0))
    image, boxes, _ = augment(image, torch.tensor([[x, y, x + 30.0, y + 30]]))
    rows, columns = torch.where(image[0] - image[1] > 64)
    if len(rows) and len(boxes):
        seen = torch.stack([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])
        assert (seen - boxes[0]).abs().max() <= 1
    else:
        assert len(rows) < 50
        assert ((boxes[:, 2:] - boxes[:, :2]).amin(dim=1) < 1).all()


def test_a_box_goes_when_it_leaves_and_never_for_being_small():
    image = torch.zeros(3, 400, 400, dtype=torch.uint8)
    boxes = torch.tensor([[0.0, 0, 40, 40], [200, 200, 201, 201], [80, 80, 120, 120]])
    _, near, kept = Augmentation(size=(40, 40), **STILL | dict(scale=(2, 2)))(image, boxes)
    assert kept.tolist() == [False, True, True]
    torch.testing.assert_close(near, torch.tensor([[20, 20, 20.2, 20.2], [0, 0, 4, 4]]))
    far, _, kept = Augmentation(size=(40, 40), scale=(0.5, 0.5))(image, boxes)
    assert kept.all()
    assert (far == 114).sum() == 3 * (40**2 - 20**2)


@given(st.floats(-1, 1), st.floats(0, 2), st.floats(0, 2))
def test_hsv_agrees_with_matplotlib(hue, saturation, value):
    pixels = NOISE[:20, :20].copy()
    pixels[0, :4] = [[0, 0, 0], [255, 255, 255], [9, 9, 9], [200, 200, 0]]
    h, s, v = np.moveaxis(rgb_to_hsv(pixels / 255), 2, 0)
    changed = np.dstack([(h + hue) % 1, (s * saturation).clip(max=1), (v * value).clip(max=1)])
    ours = adjust_hsv(torch.from_numpy(pixels).permute(2, 0, 1), hue, saturation, value)
    assert np.abs(ours.permute(1, 2, 0).numpy() - 255 * hsv_to_rgb(changed)).max() < 0.51


def test_torchs_seed_decides_and_the_input_is_left_alone():
    image = torch.tensor(NOISE).permute(2, 0, 1).float()

    def draw(seed):
        torch.manual_seed(seed)
        return Augmentation(size=(90, 150), scale=(1, 1))(image, NO_BOXES)[0]

    assert torch.equal(draw(0), draw(0))
    assert not torch.equal(draw(0), draw(1))
    assert np.array_equal(image.permute(1, 2, 0), NOISE)


@pytest.mark.parametrize(
    "options", [dict(size=640), dict(scale=(0, 1)), dict(shift=0.5), dict(hsv=(0, 70, 40))]
)
def test_impossible_options_are_refused(options):
    with pytest.raises(InputError, match=next(iter(options))):
        Augmentation(**options)

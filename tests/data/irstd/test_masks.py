import numpy as np
import pytest
import tifffile
from matplotlib import colormaps
from PIL import Image
from scipy.ndimage import binary_dilation, binary_erosion

from mmir_plugin.data.irstd.masks import read_mask, read_probability
from mmir_plugin.errors import InputError

TARGET = np.zeros((8, 12), bool)
TARGET[2:4, 6:10] = True


def save(folder, pixels, dtype):
    tifffile.imwrite(folder / "mask.tif", np.asarray(pixels, dtype))
    return folder / "mask.tif"


@pytest.mark.parametrize(
    ("dtype", "value"),
    [
        ("?", 1),
        ("u1", 1),
        ("u1", 255),
        ("u2", 1),
        ("u2", 255),
        ("u2", 65535),
        ("f4", 1),
        ("f8", 255),
    ],
)
def test_every_depth_gives_the_same_mask(tmp_path, dtype, value):
    path = save(tmp_path, TARGET * value, dtype)
    np.testing.assert_array_equal(read_mask(path), TARGET, strict=True)
    np.testing.assert_array_equal(read_probability(path), TARGET.astype("f4"), strict=True)


@pytest.mark.parametrize("mode", ["P", "RGB", "RGBA"])
@pytest.mark.parametrize("colour", [(255, 255, 255), (128, 0, 0), (0, 0, 255), (1, 1, 1)])
def test_any_colour_on_black_is_a_target(tmp_path, colour, mode):
    image = Image.fromarray(TARGET.astype(np.uint8))
    image.putpalette([0, 0, 0, *colour])
    image.convert(mode).save(tmp_path / "mask.png")
    np.testing.assert_array_equal(read_mask(tmp_path / "mask.png"), TARGET)


def test_soft_masks_are_cut_at_half_the_scale_not_half_their_peak(tmp_path):
    assert read_mask(save(tmp_path, [[0, 127, 128]], "u1")).tolist() == [[False, False, True]]
    assert not read_mask(save(tmp_path, [[0, 90, 127]], "u1")).any()


def test_another_size_is_resized(tmp_path):
    np.testing.assert_array_equal(
        read_mask(save(tmp_path, TARGET, "u1"), (4, 6)), TARGET[1::2, 1::2]
    )


@pytest.mark.parametrize(
    ("dtype", "values", "scale"),
    [
        ("u1", [0, 51, 200], 255),
        ("u2", [0, 9000, 60000], 65535),
        ("u2", [0, 3, 200], 65535),
        ("f4", [0, 0.01, 0.3], 1),
    ],
)
def test_probabilities_are_not_stretched(tmp_path, dtype, values, scale):
    probability = read_probability(save(tmp_path, [values], dtype))
    np.testing.assert_allclose(probability, np.array([values]) / scale, rtol=1e-6)


@pytest.mark.parametrize("value", [-3, np.nan])
def test_logits_and_nan_are_refused(tmp_path, value):
    with pytest.raises(InputError, match=r"mask\.tif.*sigmoid"):
        read_probability(save(tmp_path, [[value, 1]], "f4"))


def png(folder, pixels):
    Image.fromarray(np.uint8(pixels)).save(folder / "mask.png")
    return folder / "mask.png"


OTHER = np.roll(TARGET, (4, -5), (0, 1))
FULL = np.full_like(TARGET, 255, np.uint8)


@pytest.mark.parametrize(
    "pixels",
    [
        (TARGET | OTHER)[..., None] * [48, 112, 32],
        TARGET[..., None] * [64, 0, 0] + OTHER[..., None] * [0, 255, 0],
        (TARGET | OTHER) * 38,
        TARGET + 2 * OTHER,
        np.dstack([FULL, FULL, FULL, 255 * (TARGET | OTHER)]),
        np.dstack([0 * FULL, 128 * (TARGET | OTHER)]),
        np.dstack([FULL, ~(TARGET | OTHER) * FULL, 0 * FULL, 255 * (TARGET | OTHER)]),
        np.dstack([*[255 * (TARGET | OTHER)] * 3, np.where(np.arange(12) < 11, FULL, 0)]),
    ],
    ids=["dark", "classes", "grey", "numbers", "alpha", "black ink", "overlay", "padded"],
)
def test_every_mark_of_a_label_is_a_target(tmp_path, pixels):
    np.testing.assert_array_equal(read_mask(png(tmp_path, pixels)), TARGET | OTHER)


@pytest.mark.parametrize("colour", [(255, 255, 255), (20, 110, 40)])
def test_a_jpegs_noise_is_no_target(tmp_path, colour):
    large = TARGET.repeat(8, 0).repeat(8, 1)
    Image.fromarray(np.uint8(large[..., None] * colour)).save(tmp_path / "a.jpg", quality=90)
    found = read_mask(tmp_path / "a.jpg")
    assert (
        found[binary_erosion(large)].all()
        and not found[~binary_dilation(large, iterations=2)].any()
    )


def test_an_inverted_mask_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"mask\.png.*inverted"):
        read_mask(png(tmp_path, 255 * ~TARGET))


@pytest.mark.parametrize(
    ("name", "folder"), [("IRSTD-1k", "IRSTD1k_Label"), ("NUAA-SIRST", "masks")]
)
def test_published_masks_are_cut_at_half(real_data, name, folder):
    for path in (real_data(name) / folder).glob("*.png"):
        np.testing.assert_array_equal(
            read_mask(path), np.array(Image.open(path).convert("L")) > 127
        )


@pytest.mark.parametrize("background", [(0, 0, 1), (68, 1, 84), (255, 255, 255)])
def test_marks_on_a_background_of_one_colour(tmp_path, background):
    pixels = np.where(TARGET[..., None], (253, 231, 37), background).astype(np.uint8)
    Image.fromarray(pixels).save(path := tmp_path / "mask.png")
    np.testing.assert_array_equal(read_mask(path), TARGET)
    np.testing.assert_array_equal(read_probability(path), TARGET)


def test_a_heat_map_is_no_prediction(tmp_path):
    pixels = colormaps["viridis"](np.linspace(0, 1, 96).reshape(8, 12) ** 4, bytes=True)
    Image.fromarray(pixels).save(path := tmp_path / "map.png")
    with pytest.raises(InputError, match="heat map"):
        read_probability(path)

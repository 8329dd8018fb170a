import tracemalloc

import numpy as np
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from scipy.ndimage import binary_dilation, gaussian_filter

from mmir_plugin.data.intensity import scale_intensity
from mmir_plugin.data.irstd import find_samples
from mmir_plugin.data.irstd.masks import read_mask
from mmir_plugin.data.media.images import read_image, to_three_channels
from mmir_plugin.errors import InputError

DEEPER = {
    "x257": lambda picture: picture.astype(np.uint16) * 257,
    "x256": lambda picture: picture.astype(np.uint16) * 256,
    "big-endian": lambda picture: (picture.astype(np.uint16) * 257).astype(">u2"),
    "int32": lambda picture: picture.astype(np.int32),
    "float16": lambda picture: (picture / 255).astype(np.float16),
    "float32": lambda picture: picture.astype(np.float32) / 255,
    "float64": lambda picture: picture / 255,
}


def sky(sigma=5, slope=0, shape=(96, 128)):
    noise = np.random.default_rng(0).normal(7000, sigma, shape)
    return np.rint(noise + np.linspace(0, slope, shape[1])).astype(np.uint16)


def test_uint8_passes_unchanged():
    picture = np.arange(12, dtype=np.uint8).reshape(3, 4)
    assert scale_intensity(picture) is picture


@pytest.mark.parametrize("form", DEEPER)
@given(picture=arrays.arrays(np.uint8, st.sampled_from([(1, 1), (9, 70), (70, 5, 3)])))
def test_an_8_bit_picture_gets_its_values_back(form, picture):
    scaled = scale_intensity(DEEPER[form](picture))
    np.testing.assert_array_equal(scaled, picture.astype(np.float32), strict=True)


@pytest.mark.parametrize(("factor", "fault"), [(1, 65535), (256, 65535), (1 / 255, np.nan)])
def test_faults_do_not_hide_an_8_bit_picture(factor, fault):
    picture = sky(sigma=2) - 6900
    frame = picture * factor
    frame[0, 0] = frame[40, 50] = fault
    error = np.abs(scale_intensity(frame) - picture)
    assert np.count_nonzero(error) <= 2 and error.max() < 10


@pytest.mark.parametrize("size", [1, 3])
@pytest.mark.parametrize("sigma", [0, 5])
@pytest.mark.parametrize("unit", [1, 0.013, 1e-9])
def test_7100_on_7000_survives(size, sigma, unit):
    frame = sky(sigma)
    frame[40 : 40 + size, 50 : 50 + size] = 7100
    scaled = scale_intensity(frame * unit)
    assert scaled[40, 50] == scaled.max() > np.median(scaled) + 50


@pytest.mark.parametrize("sigma", [0.3, 1.3, 5, 200])
@pytest.mark.parametrize("unit", [1, 4, 0.013])
def test_an_empty_sky_is_not_stretched(sigma, unit):
    assert 0.5 < scale_intensity(sky(sigma) * unit).std() < 3.3


def test_noise_shared_by_neighbours_is_not_stretched():
    assert scale_intensity(gaussian_filter(sky(50).astype(float), 0.8)).std() < 3.3


@pytest.mark.parametrize("size", [1, 2, 4])
@pytest.mark.parametrize("fault", [0, 16383, 60000, 65535, np.nan, np.inf, -np.inf])
def test_bad_pixels_do_not_move_the_frame(fault, size):
    frame = sky(slope=1000).astype(np.float32)
    frame[40:43, 50:53] += 1500
    clean = scale_intensity(frame)
    frame[:size, :size] = frame[70 : 70 + size, 90 : 90 + size] = fault
    error = np.abs(scale_intensity(frame) - clean)
    assert error[frame == sky(slope=1000)].max() < 1
    assert error[40:43, 50:53].max() < 1
    if size == 1 and fault != 60000:
        assert error.max() < 5


def test_the_brightest_targets_keep_their_order():
    frame = sky(slope=1000)
    frame[10, 10], frame[20, 20], frame[30, 30] = 8500, 9000, 9500
    scaled = scale_intensity(frame)
    assert scaled[:, -1].max() + 30 < scaled[10, 10] < scaled[20, 20] - 30 < scaled[30, 30] - 60


def test_a_glaring_target_neither_vanishes_nor_hides_a_faint_one():
    frame = sky()
    frame[10, 10], frame[40, 50] = 50000, 7100
    scaled = scale_intensity(frame)
    assert scaled[10, 10] == 255 and scaled[40, 50] > np.median(scaled) + 50


def test_a_target_that_saturates_one_pixel_keeps_its_peak():
    frame = sky(slope=4000)
    frame[39:42, 9:12] = [[8200, 10300, 8200], [10300, 16383, 10300], [8200, 10300, 8200]]
    scaled = scale_intensity(frame)
    assert scaled[40, 10] > scaled[39, 10] + 30


def test_a_black_border_does_not_flatten_the_scene():
    frame = sky(slope=1000)
    bordered = scale_intensity(np.pad(frame, 10))[10:-10, 10:-10]
    np.testing.assert_allclose(bordered, scale_intensity(frame), atol=1)


def test_a_fixed_range_is_a_clipped_line():
    frame = np.array([[-20, 0, 10, 40, 90]], np.int16)
    np.testing.assert_allclose(scale_intensity(frame, (-10, 40)), [[0, 51, 102, 255, 255]], 1e-6)
    with pytest.raises(InputError, match="low < high"):
        scale_intensity(frame, (5, 5))


@given(
    arrays.arrays(
        np.float32,
        arrays.array_shapes(min_dims=2, max_dims=2, max_side=12),
        elements=st.floats(-(2**30), 2**30, width=32) | st.sampled_from([np.nan, np.inf]),
    )
)
def test_any_frame_lands_in_range_and_is_left_untouched(frame):
    before = frame.copy()
    scaled = scale_intensity(frame)
    assert scaled.shape == frame.shape and 0 <= scaled.min() <= scaled.max() <= 255
    np.testing.assert_array_equal(frame, before)


def test_a_large_frame_takes_little_more_memory_than_its_result():
    frame = np.tile(sky(shape=(300, 400)), (10, 10))
    tracemalloc.start()
    scaled = scale_intensity(frame)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * scaled.nbytes


def test_real_targets_stand_out_as_much_from_a_14_bit_sensor(real_data):
    rng = np.random.default_rng(0)
    for sample in find_samples(real_data("IRSTD-1k"), "test")[::10]:
        picture, mask = to_three_channels(read_image(sample.image))[..., 0], read_mask(sample.mask)
        frame = np.rint(7000 + 20.0 * picture + rng.uniform(-10, 10, picture.shape)).astype("u2")
        frame[0, :3], frame[-1, -1] = 16383, 0
        around = binary_dilation(mask, iterations=5) & ~mask
        before, after = (
            pixels[mask].max() - np.median(pixels[around])
            for pixels in (picture, scale_intensity(frame))
        )
        assert after > before / 2, sample.id


@pytest.mark.parametrize(("sigma", "height"), [(0.35, 2400), (0.4, 600), (0.45, 600)])
def test_a_sharp_target_at_the_top_of_a_normalised_frame_is_kept(sigma, height):
    rows, columns = np.mgrid[-50:46, -40:88]
    frame = sky(8, slope=400) + height * np.exp(-(rows**2 + columns**2) / (2 * sigma**2))
    frame = np.rint((frame - frame.min()) / np.ptp(frame) * 65535).astype(np.uint16)
    assert scale_intensity(frame)[50, 40] > 250


def test_hot_pixels_on_rough_ground_are_all_repaired():
    ground = gaussian_filter(np.random.default_rng(1).normal(0, 600, (96, 128)), 1.5)
    frame = (sky() + ground).astype(np.uint16)
    clean = scale_intensity(frame)
    frame[::9, ::9] = 16383
    assert np.abs(scale_intensity(frame) - clean).max() < 60


@pytest.mark.parametrize("width", [1, 4, 80])
@pytest.mark.parametrize("value", [-9999, 9999, np.finfo("f4").min, np.finfo("f8").min])
def test_a_no_data_border_is_a_nan_border(value, width):
    frame = sky(slope=300) * 0.003
    frame[40:43, 100:103] += 2
    frame[:, :width] = np.nan
    expected = scale_intensity(frame)
    if value > 0 and width == 1:  # too little to tell from a target
        expected[:, 0] = 255
    frame[:, :width] = value
    np.testing.assert_allclose(scale_intensity(frame), expected, atol=1)


def test_a_flat_hot_object_is_white_and_does_not_set_the_range():
    frame = sky(slope=300)
    clean = scale_intensity(frame)
    frame[30:50, 50:70] = 30000
    scaled = scale_intensity(frame)
    assert (scaled[30:50, 50:70] == 255).all()
    np.testing.assert_allclose(scaled[:30], clean[:30], atol=2)


@pytest.mark.parametrize(("dtype", "value"), [("f4", -9999), ("i2", -32768), ("u2", 6900)])
def test_a_tiffs_no_data_value_is_read_as_nan(dtype, value, tmp_path):
    frame = sky().astype(dtype)
    frame[:, :4] = value
    tifffile.imwrite(tmp_path / "a.tif", frame, extratags=[(42113, "s", 0, str(value))])
    np.testing.assert_array_equal(
        read_image(tmp_path / "a.tif"), np.where(frame == value, np.nan, frame)
    )


def test_a_mask_may_tag_its_background_as_no_data(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.eye(5, dtype="u2"), extratags=[(42113, "s", 0, "0")])
    np.testing.assert_array_equal(read_mask(tmp_path / "a.tif"), np.eye(5))


def contrast(frame, row=40, column=50):
    """Of a spot 30 sigmas high, over the frame without it."""
    lit = frame.astype(float)
    lit[row - 1 : row + 2, column - 1 : column + 2] += 150
    return float((scale_intensity(lit) - scale_intensity(frame))[row, column])


@pytest.mark.parametrize("rows", [1, 2, 4])
@pytest.mark.parametrize("mostly_zero", [False, True])
def test_rows_of_telemetry_do_not_set_the_scale(rows, mostly_zero):
    frame, telemetry = sky(slope=100), np.random.default_rng(1).integers(65536, size=(rows, 128))
    telemetry[:, 30 if mostly_zero else 128 :] = 0
    assert contrast(np.vstack([frame, telemetry])) == pytest.approx(contrast(frame), rel=0.1)


@pytest.mark.parametrize("rows", [2, 5, 20, 45])
@pytest.mark.parametrize("step", [7000, -5000])
def test_a_hot_or_cold_deck_flattens_neither_the_sky_nor_itself(rows, step):
    frame = sky(slope=100).astype(float)
    plain = contrast(frame)
    frame[-rows:] += step
    assert contrast(frame) > 0.6 * plain
    if rows >= 20:
        assert contrast(frame, row=-5) > 0.5 * plain


@given(st.integers(0, 1000))
def test_hotter_is_never_darker(seed):
    rng = np.random.default_rng(seed)
    frame = rng.normal(rng.uniform(0, 10 ** rng.uniform(1, 4), (8, 1)), 5, (8, 300)).repeat(4, 0)
    assert np.diff(scale_intensity(frame).ravel()[frame.argsort(None)]).min() >= -1e-3


@pytest.mark.parametrize("value_range", [None, (0, 20000)])
def test_a_black_hot_frame_comes_out_as_its_white_hot_twin(value_range):
    frame = sky(slope=300)
    frame[40:43, 50:53] += 400
    twin = scale_intensity(20000 - frame, value_range, black_hot=True)
    np.testing.assert_allclose(twin, scale_intensity(frame, value_range), atol=0.01)
    picture = np.uint8(frame // 40)
    for dark in (~picture, np.uint16(257) * ~picture):
        np.testing.assert_array_equal(scale_intensity(dark, black_hot=True), picture)


@pytest.mark.parametrize("rows", [10, 30, 60])
def test_an_uneven_deck_takes_no_more_than_its_share_of_the_levels(rows):
    frame = sky(slope=100).astype(float)
    plain = contrast(frame, row=10)
    frame[-rows:] += np.linspace(4000, 7000, 128)
    assert contrast(frame, row=10) > 0.8 * plain * (1 - rows / len(frame))

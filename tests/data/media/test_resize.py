import numpy as np
import pytest

from mmir_plugin.data.media.resize import resize_image, resize_mask


def triangle_weights(old, new):
    centres = (np.arange(new)[:, None] + 0.5) * old / new
    weights = np.maximum(1 - np.abs(np.arange(old) + 0.5 - centres) / max(old / new, 1), 0)
    return weights / weights.sum(1, keepdims=True)


@pytest.mark.parametrize("size", [(7, 11), (50, 13)])
@pytest.mark.parametrize("shape", [(30, 40), (30, 40, 3)])
@pytest.mark.parametrize(("dtype", "tolerance"), [(np.uint8, 1.01), (np.float32, 1e-3)])
def test_images_go_through_a_triangle_as_wide_as_the_shrinkage(dtype, tolerance, shape, size):
    pixels = np.random.default_rng(0).uniform(0, 255, shape).astype(dtype)
    rows, columns = triangle_weights(30, size[0]), triangle_weights(40, size[1])
    resized = resize_image(pixels, size)
    assert resized.dtype == dtype
    expected = np.einsum("yi,xj,ij...->yx...", rows, columns, pixels)
    np.testing.assert_allclose(resized, expected, atol=tolerance)


@pytest.mark.parametrize("dtype", [bool, np.uint8, np.int64, np.float32])
def test_masks_are_sampled_at_pixel_centres(dtype):
    mask = np.random.default_rng(0).integers(0, 2, (30, 9)).astype(dtype)
    expected = mask[1::3].repeat(2, axis=1)
    np.testing.assert_array_equal(resize_mask(mask, (10, 18)), expected, strict=True)

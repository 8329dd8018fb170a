import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage import measure

from mmir_plugin.metrics.blobs import find_blobs


@pytest.mark.parametrize("density", [0, 0.01, 0.05, 0.3, 0.6, 1])
@given(height=st.integers(1, 40), width=st.integers(1, 40), seed=st.integers(0, 2**16))
def test_agrees_with_regionprops(density, height, width, seed):
    mask = np.random.default_rng(seed).random((height, width)) < density
    regions = measure.regionprops(measure.label(mask, connectivity=2))

    blobs = find_blobs(mask)

    assert (len(blobs), blobs.centroids.shape[1], blobs.boxes.shape[1]) == (len(regions), 2, 4)
    assert blobs.areas.tolist() == [region.area for region in regions]
    assert blobs.centroids.tolist() == [list(region.centroid[::-1]) for region in regions]
    assert blobs.boxes[:, [1, 0, 3, 2]].tolist() == [list(region.bbox) for region in regions]


def test_corners_join_and_gaps_of_any_width_divide():
    mask = np.zeros((50, 50), np.uint8)
    mask[[0, 1, 3, 40], [0, 1, 3, 40]] = 255
    assert find_blobs(mask).boxes.tolist() == [[0, 0, 2, 2], [3, 3, 4, 4], [40, 40, 41, 41]]


def test_refuses_a_mask_with_channels():
    with pytest.raises(ValueError, match="H x W"):
        find_blobs(np.zeros((1, 8, 8)))

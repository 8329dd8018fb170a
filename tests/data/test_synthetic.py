import numpy as np
import pytest
from PIL import Image
from scipy import ndimage
from skimage import measure

from mmir_plugin.data.synthetic import write_infrared_scenes
from mmir_plugin.errors import InputError


def read_split(root, split, folder="images"):
    names = (root / f"{split}.txt").read_text().split()
    return np.stack([Image.open(root / folder / f"{name}.png") for name in names])


@pytest.mark.parametrize("size", [32, 75])
def test_masks_mark_one_to_three_small_bright_spots(tmp_path, size):
    write_infrared_scenes(tmp_path, train=30, test=0, size=size, seed=0)
    images, masks = read_split(tmp_path, "train"), read_split(tmp_path, "train", "masks")
    assert (images.shape, images.dtype) == ((30, size, size), np.uint8)
    assert np.unique(masks).tolist() == [0, 255]

    counts = set()
    for image, mask in zip(images, masks, strict=True):
        contrast = ndimage.white_tophat(image, 9)
        targets = measure.regionprops(measure.label(mask), contrast)
        counts.add(len(targets))
        for target in targets:
            assert 4 <= target.area <= 30
            assert target.intensity_max > 45
    assert counts == {1, 2, 3}


def test_the_seed_fixes_the_scenes_and_the_splits_share_none(tmp_path):
    for name, train, seed in (("first", 2, 0), ("longer", 4, 0), ("reseeded", 2, 1)):
        write_infrared_scenes(tmp_path / name, train=train, test=2, size=32, seed=seed)
    held_out = read_split(tmp_path / "first", "test")
    assert np.array_equal(held_out, read_split(tmp_path / "longer", "test"))
    others = [*read_split(tmp_path / "longer", "train"), *read_split(tmp_path / "reseeded", "test")]
    assert len({scene.tobytes() for scene in [*held_out, *others]}) == 8


def test_refuses_scenes_with_no_room_for_targets(tmp_path):
    with pytest.raises(InputError, match="32 or more"):
        write_infrared_scenes(tmp_path, train=1, test=1, size=16, seed=0)

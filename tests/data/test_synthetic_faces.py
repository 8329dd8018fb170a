import numpy as np
import pytest
from pycocotools.coco import COCO
from scipy import ndimage

from mmir_plugin.data.media.images import read_image
from mmir_plugin.data.synthetic_faces import write_face_scenes
from mmir_plugin.errors import InputError


def test_boxes_are_the_drawn_faces(tmp_path):
    write_face_scenes(tmp_path, train=12, test=1, size=128, seed=0)
    coco = COCO(tmp_path / "train.json")
    assert len(coco.imgs) == 12
    for image_id, image in coco.imgs.items():
        skin = read_image(tmp_path / "images" / image["file_name"])[..., 0] > 130
        boxed = np.zeros_like(skin)
        assert 2 <= len(coco.imgToAnns[image_id]) <= 6
        for x, y, w, h in (face["bbox"] for face in coco.imgToAnns[image_id]):
            boxed[y : y + h, x : x + w] = True
            ((rows, columns),) = ndimage.find_objects(skin[y : y + h, x : x + w].astype(int))
            assert (rows.stop - rows.start, columns.stop - columns.start) == (h, w)
        assert not skin[~boxed].any()


def test_a_scene_depends_on_its_seed_split_and_number_only(tmp_path):
    def scenes(train, seed):
        write_face_scenes(tmp_path, train=train, test=1, size=48, seed=seed)
        return [(tmp_path / f"images/{name}_0000.png").read_bytes() for name in ("train", "test")]

    assert scenes(1, 0) == scenes(3, 0)
    assert len({*scenes(1, 0), *scenes(1, 1)}) == 4


def test_too_small_a_scene_is_refused(tmp_path):
    with pytest.raises(InputError, match="48 or more"):
        write_face_scenes(tmp_path, train=1, test=1, size=32, seed=0)

import numpy as np
import pytest
from scipy import ndimage

from mmir_plugin.data.draw import draw_detections, draw_targets

BLUE, RED = (0, 0, 255), (255, 0, 0)


@pytest.mark.parametrize("shape", [(60, 90), (60, 90, 3), (700, 900)])
def test_each_target_is_enclosed_in_its_colour_and_left_uncovered(shape):
    image = np.full(shape, 100, np.uint8)
    boxes = {BLUE: np.array([[20, 30, 21, 31]]), RED: np.array([[60, 25, 68, 29]])}

    picture = draw_targets(image, boxes)

    assert (picture.shape, picture.dtype) == ((*shape[:2], 3), np.uint8)
    assert (image == 100).all()
    for colour, [(x1, y1, x2, y2)] in boxes.items():
        disc = ndimage.binary_fill_holes((picture == colour).all(axis=2))
        assert disc[y1:y2, x1:x2].all()
        assert (picture[y1:y2, x1:x2] == 100).all()
        centre = ((y1 + y2 - 1) / 2, (x1 + x2 - 1) / 2)
        assert ndimage.center_of_mass(disc) == pytest.approx(centre, abs=0.6)


def test_without_boxes_a_float_image_is_only_rounded_and_clipped():
    picture = draw_targets(np.array([[-3, 99.6, 300]]), {RED: np.empty((0, 4))})
    assert picture.tolist() == [[[0] * 3, [100] * 3, [255] * 3]]


def test_a_target_in_the_corner_is_ringed():
    picture = draw_targets(np.zeros((32, 32)), {RED: np.array([[0, 0, 1, 1]])})
    assert (picture == RED).all(axis=2).any()


def test_a_tiny_detection_is_ringed_and_a_larger_one_boxed_and_captioned():
    image = np.full((120, 160, 3), 100, np.float32)

    def draw(box, score=0.5):
        return draw_detections(image, [{"box": box, "score": score, "label": "face"}])

    ringed, boxed = draw([20, 30, 22, 32]), draw([60, 50, 100, 90])
    assert (ringed[27:35, 17:25] == 100).all()
    assert ndimage.binary_fill_holes(ringed[..., 1] == 255)[27:35, 17:25].all()
    assert (boxed[51:89, 61:99] == 100).all()
    assert (boxed[[49, 90], 60:100, 1] == 255).all()
    assert (boxed[50:90, [59, 100], 1] == 255).all()
    assert (boxed != draw([60, 50, 100, 90], score=0.9))[:49].any()

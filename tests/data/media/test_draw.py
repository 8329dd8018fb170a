import numpy as np
import pytest
from scipy import ndimage

from mmir_plugin.data.media.draw import draw_detections, draw_targets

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


def face(x, y, width=30, height=36, label="face", score=0.9):
    return {"box": [x, y, x + width, y + height], "score": score, "label": label}


@pytest.mark.parametrize(("across", "down"), [(70, 80), (36, 42)])
def test_a_crowd_in_a_large_photo_stays_visible(across, down):
    corners = [(200 + across * i, 200 + down * j) for i in range(8) for j in range(8)]
    picture = draw_detections(np.full((1000, 4000), 100, np.uint8), [face(*at) for at in corners])
    for x, y in corners:
        assert (picture[y + 1 : y + 35, x + 1 : x + 29] == 100).all()
        assert (picture[y - 1, x : x + 30, 1] == 255).all()


def test_an_infrared_target_in_a_large_frame_keeps_its_bold_ring():
    image, target = np.zeros((300, 2000), np.uint8), face(100, 100, 12, 12)
    picture = draw_detections(image, [target], infrared=True)
    assert np.array_equal(picture, draw_targets(image, {(60, 255, 60): np.array(target["box"])}))


def test_of_two_captions_that_would_collide_the_better_is_written():
    image, best = np.zeros((100, 200), np.uint8), face(60, 50, 15)
    both = draw_detections(image, [face(40, 50, 15, score=0.5), best])
    assert np.array_equal(both[:47], draw_detections(image, [best])[:47])
    assert both[:47].any()


def test_letters_beyond_ascii_have_their_own_glyphs():
    image = np.zeros((100, 200), np.uint8)
    pictures = {draw_detections(image, [face(50, 50, label=x)]).tobytes() for x in "лцßäλ"}
    assert len(pictures) == 5

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmir_plugin.inference.model import Model
from mmir_plugin.metrics.boxes import iou
from tests.stand_ins import Squares, painted


def assert_each_found_once(prediction, faces):
    boxes = np.array([found["box"] for found in prediction.detections]).reshape(-1, 4)
    assert len(boxes) == len(faces)
    assert ((iou(np.array(faces), boxes) > 0.5).sum(axis=1) == 1).all()
    scores = [found["score"] for found in prediction.detections]
    assert scores == sorted(scores, reverse=True)


def crowd(size, side=10, pitch=37):
    rows, columns = (range(0, length - side + 1, pitch) for length in size)
    return [(x, y, x + side, y + side) for y in rows for x in columns]


def test_boxes_are_plain_values_in_the_images_own_pixels():
    found = Model(Squares())(painted((128, 256), [(40, 10, 80, 50)]))
    assert found.mask is None and found.probability is None
    face = dict(box=[40, 10, 80, 50], score=pytest.approx(0.9, abs=0.01), label="face")
    assert json.loads(json.dumps(found.record())) == dict(width=256, height=128, detections=[face])


@pytest.mark.parametrize("size", [(683, 1024), (1536, 1024), (605, 1076), (1080, 1920)])
def test_an_ordinary_photo_takes_one_pass(size):
    runtime = Squares(side=640)
    Model(runtime)(np.zeros(size, np.uint8))
    assert runtime.shapes == [(640, 640)]


def test_default_tiles_find_the_crowd_that_shrinking_loses():
    faces = crowd((700, 1000))
    image = painted((700, 1000), faces)
    assert_each_found_once(Model(Squares())(image), faces)
    assert not Model(Squares(), tile=0)(image).detections


@given(st.integers(8, 580), st.floats(0, 1), st.floats(0, 1))
def test_a_face_of_any_size_anywhere_is_reported_once(side, across, down):
    x, y = round(across * (900 - side)), round(down * (600 - side))
    face = (x, y, x + side, y + side)
    assert_each_found_once(Model(Squares())(painted((600, 900), [face])), [face])


def test_faces_that_nearly_touch_are_kept_apart_across_seams():
    faces = [(x, 140, x + 9, 149) for x in range(0, 880, 12)]
    assert_each_found_once(Model(Squares())(painted((400, 900), faces)), faces)


@pytest.mark.parametrize("upright", [False, True])
def test_a_panorama_keeps_its_small_faces_and_those_wider_than_the_overlap(upright):
    sides = [9, 70, 20, 55] * 10
    faces = [(331 * n, 4, 331 * n + side, 4 + side) for n, side in enumerate(sides)]
    image = painted((80, 14_000), faces)
    if upright:
        image, faces = image.T, [(y1, x1, y2, x2) for x1, y1, x2, y2 in faces]
    assert_each_found_once(Model(Squares())(image), faces)


def test_full_queries_are_flagged_until_tiles_make_room():
    faces = crowd((256, 256), side=7, pitch=24)
    image = painted((256, 256), faces)
    assert Model(Squares())(image).record()["saturated"] is True
    assert Model(Squares(queries=8), tile=128)(image).saturated
    roomy = Model(Squares(queries=40), tile=128)(image)
    assert "saturated" not in roomy.record()
    assert_each_found_once(roomy, faces)


def test_a_threshold_of_zero_keeps_every_box():
    assert len(Model(Squares(), threshold=0)(np.zeros((50, 50), np.uint8)).detections) == 50


def test_an_empty_panorama_has_no_detections():
    assert Model(Squares())(np.zeros((1, 3000), np.uint8)).detections == []


def test_a_detail_that_only_fine_tiles_resolve_is_not_a_second_face():
    face, image = (200, 100, 600, 500), np.zeros((900, 900), np.uint8)
    image[100:500, 200:600] = 220
    image[291:311, 391:411] = 0
    image[293:309, 393:409] = 220  # an island, whose moat is lost in shrinking
    assert_each_found_once(Model(Squares())(image), [face])

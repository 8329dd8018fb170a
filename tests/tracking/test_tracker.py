"""What is a target in video, and what is not."""

import gc
import tracemalloc
from itertools import chain, cycle, islice

import numpy as np
import pytest
from PIL import Image, ImageDraw

from mmir_plugin.data.synthetic_video import drawn_clip
from mmir_plugin.inference.model import Model
from mmir_plugin.tracking.camera import Camera, carried
from mmir_plugin.tracking.change import _median
from mmir_plugin.tracking.tracker import Tracker
from tests.tracking.scenes import SHAPE, BrightSpots, film, follower, glow, ground, tracked

LAMPS = [(60, 40), (130, 90), (100, 70)]
SKY = np.full((300, 400), 70.0)


def panning(number):
    return 1.3 * number, 0.4 * number


def burnt_in(number):
    """A clock that runs, a reticle, and a cluster of bad pixels."""
    picture = Image.new("L", SHAPE[::-1])
    pen = ImageDraw.Draw(picture)
    pen.text((8, 4), f"AZ {27.31 + 0.07 * number:.2f}  12:{number // 8:02d}", 150)
    pen.line([(80, 20), (80, 45)], 150)
    pen.line([(20, 60), (60, 60)], 150)
    pen.rectangle([(120, 100), (121, 101)], 150)
    return np.array(picture, float)


def assert_followed(found, places):
    """But for the few frames in which it passes over a lamp."""
    ids = [follower(found, places.__getitem__, [number]) for number in range(10, len(found))]
    assert ids.count({1}) >= len(ids) - 7 and {x.track for frame in found for x in frame} == {1}


def test_the_median_is_numpys():
    images = np.random.default_rng(0).integers(256, size=(3, 40, 40), dtype=np.uint8)
    np.testing.assert_array_equal(_median(list(images)), np.median(images, 0))


@pytest.mark.parametrize("step", [(0, 0), (0.3, 0), (-2.5, 1.2), (14, -9)])
def test_the_cameras_motion_is_the_scenes_and_not_the_texts(step):
    frames = film(ground(), 2, pan=lambda n: 40 + n * np.array(step), extra=lambda n: burnt_in(0))
    camera = Camera()
    *_, motion = map(camera.follow, frames)
    moved = carried(np.array([[80.0, 60]]), motion)[0] - (80, 60)
    assert moved == pytest.approx(np.negative(step), abs=0.15) and not camera.cut


@pytest.mark.parametrize("seed", range(3))
def test_a_target_too_dim_for_the_network_is_found_by_its_motion(seed):
    frames, places = zip(*drawn_clip(60, seed), strict=True)
    found = tracked(frames)
    assert_followed(found, places)
    assert max(map(len, found)) == 1
    assert all(len(x.detections) > 1 for x in Model(BrightSpots())(list(frames[::10])))


@pytest.mark.parametrize("pan", [panning, lambda n: (0, 0)], ids=["panning", "still"])
def test_lamps_text_a_reticle_and_bad_pixels_raise_no_alarm(pan):
    assert not any(tracked(film(ground(lamps=LAMPS), 60, pan=pan, extra=burnt_in)))


def test_a_lamp_on_an_empty_sky_outlasts_changes_of_gain():
    frames = film(SKY + glow(60, 40, 110, SKY.shape), 150)
    gains = cycle(np.repeat([1, 1.3, 0.8], 15))
    assert not any(tracked(np.uint8(frame * next(gains)) for frame in frames))


@pytest.mark.parametrize("peak", [36, 70])
@pytest.mark.parametrize("aside", [0, 2, 4])
def test_a_track_does_not_stay_with_a_lamp_that_it_passes(peak, aside):
    def path(number):
        return 15 + 1.5 * number, 40 + aside

    found = tracked(film(ground(lamps=LAMPS[:1]), 70, extra=lambda n: glow(*path(n), peak)))
    past_it = [number for number in range(40, 70) if found[number]]
    assert len(past_it) >= 25 and max(map(len, found[40:])) == 1
    assert follower(found, path, past_it) == {1}


def test_a_drone_that_stops_to_hover_is_kept():
    def path(number):
        return 20 + 1.5 * min(number, 20), 50

    found = tracked(film(ground(), 120, extra=lambda n: glow(*path(n), 100)))
    assert follower(found, path, range(5, 120)) == {1}


@pytest.mark.parametrize("pan", [panning, lambda n: (0, 0)], ids=["gimbal", "hovering"])
def test_a_drone_that_only_wobbles_in_the_picture_is_a_target(pan):
    def path(number):
        return 80 + 1.5 * np.sin(number / 2), 60 + np.cos(number / 3)

    found = tracked(film(ground(), 60, pan=pan, extra=lambda n: glow(*path(n), 100) + burnt_in(n)))
    assert follower(found, path, range(12, 60)) == {1} and max(map(len, found)) == 1


def test_a_distant_aircraft_that_creeps_across_an_empty_sky_is_found():
    def path(number):
        return 50 + 0.03 * number, 50

    found = tracked(film(SKY, 80, extra=lambda n: glow(*path(n), 150)))
    assert follower(found, path, range(30, 80)) == {1}


def test_a_track_survives_being_hidden_and_a_jerk_of_the_camera():
    def pan(number):
        return (0, 0) if number < 35 else (22, -9)

    def path(number):
        return np.subtract((20 + 2 * number, 40 + 0.5 * number), pan(number))

    frames = film(ground(), 50, pan=pan, extra=lambda n: glow(*path(n), 90 * (not 18 <= n < 24)))
    found = tracked(frames)
    assert follower(found, path, [*range(6, 20), *range(24, 50)]) == {1}
    assert found[18][0].predicted and not found[22]


def test_two_targets_that_cross_keep_their_ids():
    paths = [lambda n: (30 + 2 * n, 35 + n), lambda n: (130 - 2 * n, 35 + n)]
    found = tracked(film(ground(), 50, extra=lambda n: sum(glow(*x(n), 90) for x in paths)))
    ids = [follower(found, path, [*range(6, 21), *range(30, 50)]) for path in paths]
    assert sorted(map(list, ids)) == [[1], [2]]


@pytest.mark.parametrize("event", ["cut", "freeze", "shutter", "gain", "size"])
def test_an_upset_raises_no_burst(event):
    def path(number):
        return 20 + 1.5 * number, 100

    frames = list(film(ground(lamps=LAMPS), 60, pan=panning, extra=lambda n: glow(*path(n), 90)))
    elsewhere = list(film(ground(1, [(x - 20, y + 12) for x, y in LAMPS]), 30, pan=panning))
    frames[30:] = {
        "cut": elsewhere,
        "size": [frame[:100, :130] for frame in elsewhere],
        "freeze": [frames[29]] * 8 + frames[38:],
        "shutter": [np.full(SHAPE, 128, np.uint8)] * 8 + frames[38:],
        "gain": [np.uint8((1.4 * frame - 20).clip(0, 255)) for frame in frames[30:]],
    }[event]
    found = tracked(frames)
    assert {x.track for frame in found for x in frame} == {1}
    if event in ("cut", "size"):
        assert not any(found[30:])
    else:
        assert follower(found, path, range(42, 60)) == {1}


def test_sixteen_bit_video_keeps_its_scale_as_a_hot_thing_comes_and_goes():
    frames = np.array(list(film(ground(), 20)), np.uint16) * 12 + 7000
    frames[8:14, :15, :20] += 3000
    greys = [x.image[60:, :, 0].mean() for x in Model(BrightSpots()).track(frames)]
    assert np.ptp(greys) < 1 < np.ptp([Model(BrightSpots()).prepare(x)[60:].mean() for x in frames])


def test_the_scale_follows_a_camera_that_has_drifted_far():
    frames = np.array(list(film(ground(), 6)), np.uint16) * 12 + 7000
    frames[3:] += 5000
    first, *_, last = (x.image for x in Model(BrightSpots()).track(frames))
    assert np.abs(last - first).mean() < 8


def test_black_hot_and_deep_video_give_the_same_track():
    frames, places = zip(*drawn_clip(30, 0), strict=True)
    deep = np.array(frames, np.uint16) * 12 + 7000
    for found in (tracked(deep), tracked(20000 - deep, polarity="black-hot")):
        assert_followed(found, places)


def test_nothing_is_reported_where_the_mask_is_white():
    mask = np.zeros(SHAPE, np.uint8)
    mask[:, 70:] = 255
    found = tracked(film(ground(), 50, extra=lambda n: glow(20 + 2 * n, 60, 90)), ignore=mask)
    assert all(found[6:24]) and not any(found[26:])


def test_only_past_frames_are_used_and_a_reused_array_is_safe():
    frames, asked = [frame for frame, _ in drawn_clip(20, 0)], []

    def camera(buffer):
        for number, frame in enumerate(frames):
            asked.append(number)
            buffer[:] = frame
            yield buffer

    outcomes = Model(BrightSpots()).track(camera(frames[0].copy()))
    assert [(x.detections, asked[-1]) for x in outcomes] == [
        *zip(tracked(frames), range(20), strict=True)
    ]


def test_a_detectors_boxes_are_followed_by_class_whether_they_move_or_not():
    tracker, frames = Tracker(None), film(ground(), 12)
    for number, frame in enumerate(frames):
        boxes = {"car": [10 + 9 * number, 40, 50 + 9 * number, 60], "person": [70, 40, 80, 60]}
        detections = [dict(box=box, score=0.9, label=label) for label, box in boxes.items()]
        once = [dict(box=[100, 90, 110, 100], score=0.9, label="car")] * (number == 5)
        found = tracker.update(np.dstack([frame] * 3), detections + once)
        assert found == [x | {"track": n} for n, x in enumerate(detections, 1) if number >= 2]


def test_memory_does_not_grow():
    frames = [frame[:64, :96] for frame, _ in drawn_clip(40, 0)]
    outcomes = Model(BrightSpots()).track(cycle(chain(frames, frames[::-1])))
    tracemalloc.start()
    used = []
    for _ in range(2):
        for _ in islice(outcomes, 160):
            pass
        gc.collect()
        used.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert used[1] - used[0] < 20_000


def test_a_camera_that_hangs_stops_raising_its_last_alarm():
    frames = list(film(ground(), 12, extra=lambda n: glow(20 + 2 * n, 60, 90)))
    found = tracked(frames + frames[-1:] * 60)
    assert found[12][0].predicted and not found[-1]


def test_frames_one_pixel_wide():
    assert (
        tracked(np.random.default_rng(0).integers(256, size=(4, 200, 1, 1), dtype=np.uint8))
        == [[]] * 4
    )

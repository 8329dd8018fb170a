import json
from dataclasses import replace

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

from mmir_plugin.data.media.resize import resize_image
from mmir_plugin.data.tiling import VIEW
from mmir_plugin.inference.model import Model
from tests.stand_ins import Contrast, painted


def test_a_target_is_described_in_plain_values_best_first():
    image = painted((40, 90), [(10, 5, 13, 7)], 100) + painted((40, 90), [(60, 30, 62, 32)], 200)
    found = Model(Contrast())(image)
    record = found.record()
    assert json.loads(json.dumps(record)) == record
    assert set(record) == {"width", "height", "detections"}
    assert (found.width, found.height) == (90, 40)
    first, second = found.detections
    assert first["box"] == [60, 30, 62, 32]
    score = found.probability[5:7, 10:13].max()
    assert second == dict(
        box=[10, 5, 13, 7], score=score, label="target", centroid=[11, 5.5], area=6
    )
    assert (found.mask == (image > 0)).all() and found.probability.dtype == np.float32


def test_a_ring_does_not_take_the_score_of_the_target_inside_it():
    image = painted((80, 80), [(20, 20, 60, 60)], 60) - painted((80, 80), [(21, 21, 59, 59)], 60)
    image[40, 40] = 200
    dot, ring = Model(Contrast())(image).detections
    assert dot["area"] == 1 and ring["score"] < 0.95 < dot["score"]


@given(st.integers(1, 400), st.integers(1, 400), st.integers(112, 200))
def test_tiles_change_nothing_for_a_network_that_looks_less_far_than_they_overlap(h, w, tile):
    image = np.random.default_rng(h).integers(0, 70, (h, w), np.uint8)
    tiled, whole = (Model(Contrast(), tile=side)(image) for side in (tile, 0))
    np.testing.assert_allclose(tiled.probability, whole.probability, atol=1e-6)


def test_a_target_larger_than_a_tile_is_one_blob():
    (target,) = Model(Contrast(), tile=64)(
        painted((300, 300), [(20, 30, 250, 200)], 255)
    ).detections
    assert (target["box"], target["area"]) == ([20, 30, 250, 200], 230 * 170)


def test_a_deep_frame_is_scaled_once_and_not_tile_by_tile():
    counts = 7000 + np.arange(600) * 3 + np.random.default_rng(0).normal(0, 2, (120, 600))
    counts[50:53, 100:103] += 500
    counts[50:53, 300:303] += 150  # stands out only in a tile that has a range of its own
    (target,) = Model(Contrast(), tile=128)(counts.astype(np.uint16)).detections
    assert target["centroid"] == [101, 51]


@pytest.mark.parametrize(
    "size, tile, seen",
    [
        ((512, 300), None, (512, 300)),
        ((1024, 1280), None, (VIEW, VIEW)),
        ((400, 513), None, (400, VIEW)),
        ((1100, 1300), None, (VIEW, VIEW)),
        ((1100, 1300), 0, (1100, 1300)),
        ((30, 50_000), None, (30, VIEW)),
    ],
)
def test_only_large_frames_are_tiled_by_default(size, tile, seen):
    runtime = Contrast()
    assert Model(runtime, tile=tile)(np.zeros(size, np.uint8)).mask.shape == size
    assert set(runtime.shapes) == {seen}


@pytest.mark.parametrize("size", [(71, 90), (20, 33)])
def test_a_card_with_a_size_is_followed_and_undone_as_torch_would(size):
    image = np.random.default_rng(0).integers(0, 90, size, np.uint8)
    runtime = Contrast(size=[32, 48])
    runtime.card = replace(runtime.card, mean=[10.0] * 3, std=[0.5] * 3)
    (logits,) = runtime.outputs((resize_image(image, (32, 48)) - 10.0) / 0.5)
    expected = F.interpolate(torch.tensor(logits[None]), size, mode="bilinear").sigmoid()[0, 0]
    np.testing.assert_allclose(Model(runtime)(image).probability, expected, atol=1e-5)

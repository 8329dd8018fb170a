import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mmir_plugin.data.tiling import cut_tiles

sizes = st.tuples(st.integers(1, 300), st.integers(1, 300))


@given(sizes, st.integers(32, 200), st.integers(0, 16))
def test_cores_hold_each_pixel_once_and_keep_clear_of_cuts(size, side, overlap):
    image = np.arange(size[0] * size[1]).reshape(size)
    rebuilt, covered = np.zeros_like(image), np.zeros_like(image)
    for tile in cut_tiles(size, side, overlap):
        pixels = image[tile.window]
        assert pixels.shape == tuple(np.minimum(size, side))
        tile.paste_core(pixels, rebuilt)
        tile.paste_core(covered[tile.window] + 1, covered)
        for span, length in zip((tile.rows, tile.columns), size, strict=True):
            assert span.start == 0 or span.core_start - span.start >= overlap // 2
            assert span.stop == length or span.stop - span.core_stop >= overlap // 2
    assert (rebuilt == image).all() and (covered == 1).all()


@given(st.integers(101, 700))
def test_some_tile_answers_for_any_box_within_the_overlap_and_none_for_a_cut_one(width):
    boxes = np.array([[x, 0, x + 20, 20] for x in range(width - 19)])
    answered = np.zeros(len(boxes), bool)
    for tile in cut_tiles((20, width), 100, 25):
        visible = boxes.clip([tile.columns.start, 0] * 2, [tile.columns.stop, 20] * 2)
        answers = tile.answers_for(visible)
        assert (visible[answers] == boxes[answers]).all()
        answered |= answers
    assert answered.all()

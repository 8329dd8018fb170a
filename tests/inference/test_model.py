from dataclasses import replace

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import ExifTags, Image

from mmir_plugin.data.media.images import read_image
from mmir_plugin.errors import InputError
from mmir_plugin.inference.model import Model
from tests.stand_ins import Contrast, painted


def counts(frame):
    """As a 14-bit sensor gives it: a gain, an offset and noise."""
    noise = np.random.default_rng(0).normal(0, 2, frame.shape)
    return np.rint(6000 + 11.3 * frame + noise).astype(np.uint16)


def with_faults(frame, *values):
    frame = frame.copy()
    for index, value in enumerate(values * 3):
        frame[3 + 7 * index, 2 + 9 * index] = value
    return frame


def shuffled_palette(frame, path):
    order = np.random.default_rng(0).permutation(256).astype(np.uint8)
    image = Image.fromarray(order[frame])
    image.putpalette(np.argsort(order).repeat(3).tolist())
    image.save(path)


def rotated(frame, path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.fromarray(np.rot90(frame)).save(path, exif=exif, quality=100)


def pillow(mode):
    return lambda frame, path: Image.fromarray(frame).convert(mode).save(path)


def png(convert):
    return lambda frame, path: path.write_bytes(imagecodecs.png_encode(convert(frame)))


def tiff(convert, **options):
    return lambda frame, path: tifffile.imwrite(path, convert(frame), **options)


FORMS = {
    "rgb.bmp": pillow("RGB"),
    "rgba.png": pillow("RGBA"),
    "grey and alpha.png": pillow("LA"),
    "红外 кадр.PNG": pillow("L"),
    "palette.png": shuffled_palette,
    "rotated.png": rotated,
    "rotated.JPG": rotated,
    "16-bit.png": png(lambda frame: frame * np.uint16(257)),
    "16-bit rgb.png": png(lambda frame: np.dstack([frame * np.uint16(257)] * 3)),
    "big-endian.TIF": tiff(lambda frame: frame * np.uint16(257), byteorder=">"),
    "float with nan.tif": tiff(lambda frame: with_faults(frame / np.float32(255), np.nan, np.inf)),
    "16-bit with faults.png": png(lambda frame: with_faults(frame * np.uint16(256), 0, 65535)),
    "counts.png": png(counts),
    "counts big-endian.tif": tiff(counts, byteorder=">"),
    "counts with faults.tif": tiff(lambda frame: with_faults(counts(frame), 0, 16383)),
    "counts with 16-bit faults.tif": tiff(lambda frame: with_faults(counts(frame), 0, 65535)),
    "kelvin with nan.tif": tiff(lambda frame: with_faults(counts(frame) / np.float32(25), np.nan)),
}


def centroids(prediction):
    return np.array(sorted(target["centroid"] for target in prediction.detections))


@pytest.fixture(params=["drawn", "real"])
def frame(request, real_data):
    """An 8-bit frame of odd size."""
    if request.param == "real":
        return read_image(real_data("IRSTD-1k") / "IRSTD1k_Img/XDU205.png")[:509, :511]
    y, x = np.mgrid[:131, :173]
    sky = 40 + 0.6 * y + 15 * np.sin(x / 20) + np.random.default_rng(0).normal(0, 2, x.shape)
    for row, column in [(20, 120), (90.5, 30.5)]:
        sky += 110 * np.exp(-((y - row) ** 2 + (x - column) ** 2) / 4)
    return sky.astype(np.uint8)


@pytest.mark.parametrize("name", FORMS)
def test_a_frame_gives_the_same_targets_however_it_was_saved(name, frame, tmp_path):
    model = Model(Contrast())
    FORMS[name](frame, tmp_path / name)
    expected, found = centroids(model(frame)), centroids(model(tmp_path / name))
    assert len(found) == len(expected) > 0
    assert np.linalg.norm(found - expected, axis=1).max() < 1


def test_one_image_gives_one_prediction_and_anything_else_a_list(tmp_path):
    frames = [painted((30, 40), [(x, 5, x + 2, 7)]) for x in (3, 13, 23)]
    (folder := tmp_path / "folder").mkdir()
    Image.fromarray(frames[0]).save(folder / "a.png")
    tifffile.imwrite(tmp_path / "pages.tif", np.stack(frames[1:]), photometric="minisblack")
    model = Model(Contrast())

    def lefts(source):
        return [prediction.detections[0]["box"][0] for prediction in model(source)]

    assert model(str(folder / "a.png")).record() == model(frames[0]).record()
    assert lefts(folder) == lefts([frames[0]]) == [3]
    assert lefts(tmp_path / "pages.tif") == [13, 23]
    assert lefts([frames[2], tmp_path / "pages.tif", folder]) == [23, 13, 23, 3]
    assert lefts([]) == []


def test_colours_reach_the_network_as_normalised_rgb():
    seen = []

    def runtime(images):
        seen.append(images)
        return (images[:, :1],)

    runtime.card = replace(Contrast().card, mean=[1, 2, 3], std=[1, 2, 3])
    Model(runtime)(np.full((2, 2, 4), (11, 42, 93, 0), np.uint8))
    assert seen[0][0, :, 0, 0].tolist() == [10, 20, 30]


def test_the_cards_settings_hold_unless_others_are_given():
    runtime = Contrast()
    runtime.card = replace(runtime.card, value_range=[0, 1000], threshold=0.99)
    pixels = painted((30, 30), [(9, 9, 11, 11)]).astype(np.uint16) + 200
    assert Model(runtime).prepare(pixels)[0, 0] == pytest.approx([51] * 3)
    assert Model(runtime, value_range=(0, 400)).prepare(pixels)[0, 0] == pytest.approx([127.5] * 3)
    assert not Model(runtime)(pixels).detections
    assert Model(runtime, threshold=0.5)(pixels).detections


@pytest.mark.parametrize(
    "options, cause",
    [
        (dict(threshold=50), "probability"),
        (dict(tile=-1), "tile"),
        (dict(tile=4), "tile"),
        (dict(tile=64.5), "tile"),
        (dict(value_range=(9, 1)), "low < high"),
    ],
)
def test_a_wrong_option_is_refused_before_any_image(options, cause):
    with pytest.raises(InputError, match=cause):
        Model(Contrast(), **options)


@pytest.mark.parametrize(
    "source, cause",
    [
        (np.zeros((2, 3, 40, 40)), "channels last"),
        (np.zeros((2, 2, 40, 40, 3)), "channels last"),
        (np.zeros((0, 4)), "real numbers"),
        (None, "an array"),
        ("absent.png", "absent.png"),
    ],
)
def test_a_wrong_input_is_named(source, cause):
    with pytest.raises(InputError, match=cause):
        Model(Contrast())(source)


def test_a_diverged_network_does_not_pass_for_an_empty_sky():
    runtime = Contrast()
    runtime.outputs = lambda grey: (grey[None] * np.nan,)
    with pytest.raises(InputError, match="NaN"):
        Model(runtime)(np.zeros((8, 8), np.uint8))

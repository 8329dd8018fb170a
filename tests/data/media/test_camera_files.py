"""Files as cameras and laboratory software write them."""

import io
import zlib
from fractions import Fraction

import av
import numpy as np
import pytest
import tifffile
import torch
from PIL import Image

from mmir_plugin import Model, predict
from mmir_plugin.data.media.images import image_size, read_image, read_pages
from mmir_plugin.data.media.video import read_video
from mmir_plugin.errors import InputError
from tests.apis.test_predict import BrightPixels, lines, scene

COUNTS = np.random.default_rng(0).integers(6900, 7400, (4, 24, 40), np.uint16)


@pytest.mark.parametrize("options", [dict(imagej=True), dict(imagej=True, byteorder=">"), {}])
def test_a_stack_with_one_directory_gives_every_frame(tmp_path, options):
    path = tmp_path / "a.tif"
    tifffile.imwrite(path, COUNTS, truncate=True, photometric="minisblack", **options)
    np.testing.assert_array_equal(list(read_pages(path)), COUNTS)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match="cut short"):
        list(read_pages(path))


@pytest.mark.parametrize("largest", [8191, 16383, 65535])
@pytest.mark.parametrize("kind", ["P2", "P5", "P6"])
def test_a_deep_pgm_or_ppm_keeps_its_counts(tmp_path, kind, largest):
    counts = np.dstack(COUNTS[:3]) if kind == "P6" else COUNTS[0]
    text = " ".join(map(str, counts.flat)).encode()
    header = f"{kind}\n# camera\n40 24\n{largest}\n".encode()
    (path := tmp_path / "a.pgm").write_bytes(
        header + (text if kind == "P2" else counts.astype(">u2").tobytes())
    )
    np.testing.assert_array_equal(read_image(path), counts)


@pytest.mark.parametrize("compression", [None, "jpeg"])
def test_a_ycbcr_tiff_gives_its_colour(tmp_path, compression):
    picture = Image.new("RGB", (32, 16), (200, 70, 30))
    picture.convert("YCbCr").save(tmp_path / "a.tif", compression=compression)
    np.testing.assert_allclose(read_image(tmp_path / "a.tif"), picture, atol=3)


def test_exif_after_a_pngs_pixels_turns_it(tmp_path):
    Image.fromarray(np.rot90(scene(7))).save(path := tmp_path / "a.png")
    exif, png = Image.Exif(), path.read_bytes()
    exif[274] = 6
    data = exif.tobytes().removeprefix(b"Exif\0\0")
    chunk = len(data).to_bytes(4) + b"eXIf" + data + zlib.crc32(b"eXIf" + data).to_bytes(4)
    path.write_bytes(png[:-12] + chunk + png[-12:])
    np.testing.assert_array_equal(read_image(path), scene(7))
    assert image_size(path) == scene(7).shape


def record(target, frames, codec, *, ticks=None, display=None, **container):
    with av.open(target, "w", **container) as file:
        stream = file.add_stream(codec, 25)
        stream.codec_context.height, stream.codec_context.width = frames[0].shape
        if codec in ("png", "ffv1"):
            stream.codec_context.pix_fmt = "gray"
        if display:
            stream.set_display_rotation(**display)
        for index, pixels in enumerate(frames):
            frame = av.VideoFrame.from_ndarray(pixels, format="gray")
            frame.pts, frame.time_base = ticks[index] if ticks else index, Fraction(1, 25)
            file.mux(stream.encode(frame))
        file.mux(stream.encode())


@pytest.mark.parametrize(("degrees", "flip"), [(0, "hflip"), (0, "vflip"), (90, "hflip")])
def test_a_mirrored_video_is_shown_as_a_player_would(tmp_path, degrees, flip):
    stored = np.arange(600, dtype=np.uint8).reshape(20, 30)
    record(
        path := str(tmp_path / "a.mov"), [stored], "png", display={"degrees": degrees, flip: True}
    )
    expected = np.flip(np.rot90(stored, degrees // 90), int(flip == "hflip"))
    np.testing.assert_array_equal(next(read_video(path)), expected)


def test_a_variable_rate_keeps_its_times_in_the_results_and_the_overlay(tmp_path):
    ticks = [0, 1, 2, 3, 75, 76]
    record(str(tmp_path / "a.mkv"), [scene(x) for x in range(6)], "ffv1", ticks=ticks)
    predict(Model(BrightPixels()), tmp_path / "a.mkv", out := tmp_path / "out")
    seconds = pytest.approx([tick / 25 for tick in ticks])
    assert [line["time"] for line in lines(out)] == seconds
    with av.open(out / "overlays/a.mp4") as overlay:
        assert [frame.time for frame in overlay.decode()] == seconds


class Pipe(io.BytesIO):
    def seekable(self):
        return False


@pytest.mark.parametrize(
    ("suffix", "container", "codec", "options"),
    [
        ("mkv", "matroska", "libx264", {"live": "1"}),
        ("mp4", "mp4", "libx264", {"movflags": "frag_keyframe+empty_moov"}),
        ("ts", "mpegts", "libx264", {}),
        ("mpg", "mpeg", "mpeg2video", {}),
        ("wmv", "asf", "wmv2", {}),
        ("avi", "avi", "mpeg4", {}),
    ],
)
def test_a_live_recording_is_whole_unless_it_was_cut(tmp_path, suffix, container, codec, options):
    frames = np.random.default_rng(0).integers(256, size=(30, 64, 64), dtype=np.uint8)
    record(pipe := Pipe(), frames, codec, format=container, options=options)
    (path := tmp_path / f"a.{suffix}").write_bytes(whole := pipe.getvalue())
    assert len(list(read_video(path))) == 30
    path.write_bytes(whole[: int(0.61 * len(whole))])
    with pytest.raises(InputError, match="cut short"):
        list(read_video(path))


def columns(predictions):
    return [found.detections[0].box[0] for found in predictions]


def test_stacks_images_and_tensors_are_frames(tmp_path):
    model, stack = Model(BrightPixels()), np.array([scene(x) for x in (3, 9)])
    np.save(tmp_path / "stack.npy", stack)
    np.save(tmp_path / "one.npy", stack[1])
    tensor = torch.from_numpy(stack)
    stacks = [stack, stack[..., None], tensor, tensor[:, None] / 255, tmp_path / "stack.npy"]
    assert all(columns(model(source)) == [3, 9] for source in stacks)
    picture = Image.fromarray(stack[1])
    singles = [picture, picture.convert("P"), tensor[1].expand(3, -1, -1), tmp_path / "one.npy"]
    assert columns(map(model, singles)) == [9] * 4
    predict(model, tmp_path, out := tmp_path / "out")
    assert [line["mask"] for line in lines(out)] == [
        f"masks/{name}.png" for name in ("one", "stack/000000", "stack/000001")
    ]


def test_a_saved_array_of_objects_is_not_unpickled(tmp_path):
    np.save(tmp_path / "a.npy", np.array([[{}]]))
    with pytest.raises(InputError, match="array of numbers"):
        Model(BrightPixels())(tmp_path / "a.npy")


def test_a_strip_is_refused_before_the_network_sees_it():
    with pytest.raises(InputError, match="too thin"):
        Model(BrightPixels())(np.zeros((1, 200_000), np.uint8))

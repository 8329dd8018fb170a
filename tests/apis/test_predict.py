import errno
import json
import os
import resource
import shutil
import threading
import time
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import tifffile
import torch
from PIL import Image
from pycocotools.coco import COCO

from mmir_plugin.apis.predict import predict
from mmir_plugin.deploy.pytorch import PyTorchRuntime
from mmir_plugin.errors import InputError
from mmir_plugin.inference.model import Model, Prediction
from mmir_plugin.inference.writers import Outputs
from mmir_plugin.zoo.card import Card
from tests.helpers import mmir, mmir_error, mmir_json
from tests.videos import damage_jpeg, decode_video, write_video


class BrightPixels:
    """A stand-in network, to which every pixel above 200 is a target."""

    card = Card("segmentation", None, ["target"], [0] * 3, [1] * 3, None, None, 0.5)

    def __call__(self, images):
        return (images[:, :1] - 200,)


@pytest.fixture
def model():
    return Model(BrightPixels())


def scene(x, shape=(37, 51)):
    pixels = np.full(shape, 60, np.uint8)
    pixels[18, x] = 255
    return pixels


def save(root, columns):
    """Scenes by file name, each with its target in the given column."""
    for name, x in columns.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(scene(x)).save(root / name)
    return root


def lines(out):
    return [json.loads(line) for line in (out / "results.jsonl").read_text().splitlines()]


def marked_column(path):
    [[_, x]] = np.argwhere(np.array(Image.open(path)))
    return x


def contents(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def test_every_frame_has_its_own_line_and_mask_whatever_its_name(model, tmp_path):
    stills = ["A.png", "a.png", "a.tif", "clip/000000.png", os.fsdecode(b"x\xff.png"), "热 1.PNG"]
    stills.insert(4, "l" * 251 + ".png")
    source = save(tmp_path / "in", {name: x for x, name in enumerate(stills)})
    write_video(source / "clip.mkv", [scene(20), scene(21)])
    tifffile.imwrite(source / "pages.tif", [scene(30), scene(31)], photometric="minisblack")

    summary = predict(model, [source], out := tmp_path / os.fsdecode(b"out\xfe"))

    assert (summary["frames"], summary["detections"], summary["failed"]) == (11, 11, 0)
    assert summary["masks"].encode()
    expected = [(name, 0, x) for x, name in enumerate(stills)]
    expected[4:4] = [("clip.mkv", 0, 20), ("clip.mkv", 1, 21)]
    expected[7:7] = [("pages.tif", 0, 30), ("pages.tif", 1, 31)]
    for line, (name, frame, x) in zip(lines(out), expected, strict=True):
        assert (line["source"], line["frame"]) == (str(source / name), frame)
        assert (line["width"], line["height"]) == (51, 37)
        assert line["detections"][0]["box"] == [x, 18, x + 1, 19]
        assert marked_column(out / line["mask"]) == x
        assert (out / line["overlay"]).is_file()


def test_each_video_gets_an_overlay_video_in_which_the_ring_moves(model, tmp_path):
    for name in ("a.mkv", "b.avi"):
        write_video(tmp_path / name, [scene(x) for x in (12, 24, 36)], rate=12)
    predict(model, [tmp_path], tmp_path / "out")
    for name in ("a.mp4", "b.mp4"):
        frames, rate = decode_video(tmp_path / "out/overlays" / name)
        green = [np.argwhere(frame[..., 1] > frame[..., 0].astype(int) + 40) for frame in frames]
        assert [pixels[:, 1].mean() for pixels in green] == pytest.approx([12, 24, 36], abs=1)
        assert rate == 12


def test_broken_files_get_a_line_and_stop_nothing(model, tmp_path):
    save(tmp_path, {"2.png": 5, "5.png": 6})
    (tmp_path / "1.png").write_bytes((tmp_path / "2.png").read_bytes()[:60])
    (tmp_path / "3.mp4").touch()
    (tmp_path / "4.jpg").symlink_to("gone")
    summary = predict(model, [tmp_path], tmp_path / "out")
    assert (summary["frames"], summary["failed"]) == (2, 3)
    assert ["error" in line for line in lines(tmp_path / "out")] == [True, False, True, True, False]


def test_results_are_never_read_back(model, tmp_path):
    save(tmp_path, {"a.png": 1, "sub/masks/b.png": 2})
    write_video(tmp_path / "v.mkv", [scene(3)])
    for out in ("", "", "sub/first", "second", "second", ""):
        assert predict(model, [tmp_path], tmp_path / out, probabilities=True)["frames"] == 3
    (tmp_path / "link.png").symlink_to("second/masks/a.png")
    assert predict(model, [tmp_path], tmp_path / "third")["frames"] == 3


def test_a_second_run_leaves_none_of_the_first_runs_results_and_all_else(model, tmp_path):
    source, out = save(tmp_path / "in", {"old/a.png": 1, "b.png": 2}), tmp_path / "out"
    predict(model, [source], out, probabilities=True)
    (out / "notes.txt").touch()
    predict(model, [source / "b.png"], out, overlays=False, overwrite=True)
    left = {path.relative_to(out).as_posix() for path in out.rglob("[!.]*")}
    assert left == {"results.jsonl", "masks", "masks/b.png", "notes.txt"}
    assert len(lines(out)) == 1


def test_only_the_same_inputs_replace_their_results(model, tmp_path, monkeypatch, caplog):
    monkeypatch.chdir(save(tmp_path, {"a.png": 1, "b.png": 2, "other/a.png": 3}))
    predict(model, ["a.png", "b.png"], out := tmp_path / "out")
    assert "Replacing" not in caplog.text
    predict(model, [tmp_path / "b.png", "other/../a.png"], out)
    assert "Replacing" in caplog.text
    before = contents(out)
    for others in (["a.png"], ["other/a.png", "b.png"]):
        with pytest.raises(InputError, match=r"--overwrite[\s\S]*b\.png"):
            predict(model, others, out)
    assert contents(out) == before


def test_the_command_overwrites_only_when_told_to(seg_checkpoint, tmp_path):
    save(tmp_path, {"a.png": 1, "b.png": 2})
    command = ["predict", seg_checkpoint, "--out", tmp_path / "out"]
    mmir_json(*command, tmp_path / "a.png")
    assert "--overwrite" in mmir_error(*command, tmp_path / "b.png")
    mmir_json(*command, tmp_path / "b.png", "--overwrite")
    assert [path.name for path in (tmp_path / "out/masks").iterdir()] == ["b.png"]


@pytest.mark.parametrize("kind", [str, Path])
def test_a_lone_path_needs_no_list(model, tmp_path, monkeypatch, kind):
    monkeypatch.chdir(save(tmp_path, {"folder/a.png": 1}))
    assert predict(model, kind("folder"), "out")["frames"] == 1


def test_the_frames_after_a_damaged_one_keep_their_numbers(model, tmp_path):
    frames = [scene(x).repeat(8, 0).repeat(8, 1) for x in range(6)]  # a lone pixel would blur
    video = write_video(tmp_path / "v.avi", frames, "mjpeg", "yuvj420p")
    damage_jpeg(video, 2)
    assert predict(model, video, out := tmp_path / "out")["failed"] == 1
    assert [line["frame"] for line in lines(out)] == list(range(6))
    assert "damaged frame" in lines(out)[2]["error"]
    assert lines(out)[5]["detections"][0]["box"] == [40, 144, 48, 152]
    with pytest.raises(InputError, match="damaged frame"):
        model(video)


def fill_a_gpu():
    raise torch.cuda.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")


@pytest.mark.parametrize("exhaust", [lambda: torch.empty(2**58), fill_a_gpu])
def test_running_out_of_memory_costs_only_that_file(tmp_path, exhaust):
    class Hungry(torch.nn.Module):
        def forward(self, images):
            return exhaust() if images[0, 0, 18, 1] == 255 else images[:, :1] - 200

    model = Model(PyTorchRuntime(Hungry(), BrightPixels.card, device="cpu", plain=True))
    predict(model, save(tmp_path, {"a.png": 1, "b.png": 2}), out := tmp_path / "out")
    failed, finished = lines(out)
    assert "--tile" in failed["error"]
    assert marked_column(out / finished["mask"]) == 2


def test_a_data_sets_own_masks_are_not_touched(model, scenes, tmp_path):
    root = shutil.copytree(scenes, tmp_path / "set")
    before = contents(root)
    with pytest.raises(InputError, match="did not write"):
        predict(model, [root / "images"], root)
    assert contents(root) == before


@pytest.mark.parametrize(
    ("changed", "source", "cause"),
    [
        ("masks/a.png", "in", "changed since"),
        ("masks/mine.png", "in", "did not write"),
        ("", "out/overlays", "last run's results"),
        ("", "typo", "not files or folders"),
    ],
)
def test_a_refused_run_leaves_the_last_one_as_it_was(model, tmp_path, changed, source, cause):
    predict(model, [save(tmp_path / "in", {"a.png": 1})], out := tmp_path / "out")
    save(out, {changed: 9} if changed else {})
    before = contents(out)
    with pytest.raises(InputError, match=cause):
        predict(model, [tmp_path / source], out)
    assert contents(out) == before


def test_ctrl_c_keeps_the_finished_frames_and_a_playable_video(model, tmp_path, monkeypatch):
    video = write_video(tmp_path / "v.mkv", [scene(x) for x in range(9)])
    find, threads = model.find, threading.active_count()

    def interrupted(image):
        if image[18, 4, 0] == 255:
            raise KeyboardInterrupt
        return find(image)

    monkeypatch.setattr(model, "find", interrupted)
    with pytest.raises(KeyboardInterrupt):
        predict(model, [video], out := tmp_path / "out")
    assert len(lines(out)) == len(decode_video(out / "overlays/v.mp4")[0]) == 4
    assert threading.active_count() <= threads + 1  # tqdm's monitor


def test_a_full_disk_ends_the_run_with_whole_files_only(model, tmp_path, monkeypatch):
    source, write = save(tmp_path / "in", {f"{x}.png": x for x in range(9)}), Path.write_bytes

    def filling(path, content):
        if (tmp_path / "out/overlays/1.jpg").exists():
            write(path, content[:10])
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, content)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", filling)
        with pytest.raises(InputError, match="No space left on device"):
            predict(model, [source], out := tmp_path / "out")
    assert len(lines(out)) == len(list((out / "masks").iterdir())) == 2
    assert predict(model, [source], out)["frames"] == 9


@pytest.mark.parametrize(("limit", "overlays"), [(100_000, True), (2000, False)])
def test_a_video_or_line_that_does_not_fit_ends_the_run_cleanly(model, tmp_path, limit, overlays):
    noise = np.random.default_rng(0).integers(190, size=(60, 160, 160), dtype=np.uint8)
    video = write_video(tmp_path / "v.mkv", noise).rename(tmp_path / os.fsdecode(b"\xff.mkv"))
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (limit, usual[1]))
    try:
        with pytest.raises(InputError, match="File too large"):
            predict(model, [video], tmp_path / "out", overlays=overlays)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert 1 < len(lines(tmp_path / "out")) < 60


def test_reading_and_writing_overlap_the_network_and_stay_near_it(model, tmp_path, monkeypatch):
    source = save(tmp_path / "in", {f"{x}.png": x for x in range(5)})
    prepare, find, write = model.prepare, model.find, Outputs.write
    read, written, seen = [], [], []

    def waiting(image):
        deadline = time.monotonic() + 5
        while (len(read) < min(len(seen) + 2, 5) or len(written) < len(seen)) and (
            time.monotonic() < deadline
        ):
            time.sleep(0.001)
        time.sleep(0.02)  # in which an unbounded reader would run on
        seen.append((len(read), len(written), threading.current_thread() in read + written))
        return find(image)

    def noted(call, log):
        return lambda *arguments: (log.append(threading.current_thread()), call(*arguments))[1]

    monkeypatch.setattr(model, "prepare", noted(prepare, read))
    monkeypatch.setattr(model, "find", waiting)
    monkeypatch.setattr(Outputs, "write", noted(write, written))
    predict(model, [source], tmp_path / "out")
    assert seen == [(2, 0, False), (3, 1, False), (4, 2, False), (5, 3, False), (5, 4, False)]


def test_memory_does_not_grow_with_the_frames(model, tmp_path):
    def peak(count):
        video = write_video(tmp_path / f"{count}.mkv", [scene(3, (128, 128))] * count)
        tracemalloc.start()
        try:
            predict(model, [video], tmp_path / str(count))
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    assert peak(8) * 1.6 > peak(80)


def test_saturated_images_are_flagged_and_counted(model, tmp_path, monkeypatch, caplog):
    flags = iter([False, True, False])
    monkeypatch.setattr(model, "find", lambda _: Prediction(51, 37, [], saturated=next(flags)))
    predict(model, [save(tmp_path, {f"{x}.png": x for x in range(3)})], tmp_path / "out")
    assert [line.get("saturated") for line in lines(tmp_path / "out")] == [None, True, None]
    assert all(words in caplog.text for words in ("1 of 3", "--queries", "--tile"))


def test_masks_and_probabilities_score_as_the_test_command_does(
    seg_config, seg_checkpoint, scenes, tmp_path
):
    tested = mmir_json("test", seg_config, seg_checkpoint, "--work-dir", tmp_path / "work")
    out = mmir_json(
        "predict", seg_checkpoint, scenes / "images", "--out", tmp_path, "--probabilities"
    )
    assert tested["IoU"] > 0
    for folder in (out["masks"], out["probabilities"]):
        scored = mmir_json("score", "irstd", folder, "--data-root", scenes)
        for name in ("IoU", "nIoU", "Pd", "Fa"):
            assert scored[name] == pytest.approx(tested[name])


def test_coco_results_carry_the_annotations_ids(det_checkpoint, faces, tmp_path):
    truth = json.loads((faces / "test.json").read_text())
    truth["categories"][0]["id"] = 7
    for image in truth["images"]:
        image["id"] += 100
    for box in truth["annotations"]:
        box.update(category_id=7, image_id=box["image_id"] + 100)
    (file := tmp_path / "truth.json").write_text(json.dumps(truth | {"info": {}}))
    options = ["--out", tmp_path, "--coco", file, "--threshold", 0.0001, "--no-overlays"]

    out = mmir_json("predict", det_checkpoint, faces / "images", *options)

    assert not {"masks", "overlays"} & {*out, *(path.name for path in tmp_path.iterdir())}
    loaded = COCO(file).loadRes(out["coco"])
    by_name = {Path(line["source"]).name: line["detections"] for line in lines(tmp_path)}
    for image in truth["images"]:
        results = loaded.imgToAnns[image["id"]]
        assert {result["category_id"] for result in results} == {7}
        for result, found in zip(results, by_name[image["file_name"]], strict=True):
            x, y, width, height = result["bbox"]
            assert [x, y, x + width, y + height] == pytest.approx(found["box"], abs=2e-3)
    scores = [
        mmir_json("score", "boxes", out[kind], "--annotations", file)["mAP50"]
        for kind in ("coco", "results")
    ]
    assert scores[0] == pytest.approx(scores[1])


def test_the_exit_status_tells_of_broken_files_and_of_no_files(seg_checkpoint, tmp_path):
    command = ["predict", seg_checkpoint, tmp_path, "--out", tmp_path / "out"]
    assert "No images or videos found" in mmir_error(*command)
    (save(tmp_path, {"b.png": 1}) / "a.png").touch()
    outcome = mmir(*command, "--json")
    assert outcome.status == 1
    assert json.loads(outcome.out)["frames"] == 1

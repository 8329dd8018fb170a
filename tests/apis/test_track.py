"""`track` on files, what it writes, and how that is scored."""

import json
import math
import subprocess
import sys

import numpy as np
import pytest
import tifffile
from PIL import Image

from mmir_plugin import InputError, Model, predict, track
from mmir_plugin.apis.score_video import score_video
from mmir_plugin.data.annotations.mot import read_mot
from mmir_plugin.data.synthetic_video import write_clip
from tests.apis.test_predict import contents, lines
from tests.helpers import mmir, mmir_error, mmir_json
from tests.tracking.scenes import BrightSpots, tracked
from tests.videos import decode_video, write_video


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    """One clip in every form, each with its labels."""
    root = tmp_path_factory.mktemp("clips")
    write_clip(root, "stack", frames=30, seed=3)
    frames = np.load(root / "stack.npy")
    write_video(root / "video.mkv", frames)
    tifffile.imwrite(root / "pages.tif", frames)
    (root / "stills").mkdir()
    for number, frame in enumerate(frames):
        Image.fromarray(frame).save(root / f"stills/f{number}.PNG")
    for name in ("video", "pages", "stills"):
        (root / f"{name}.txt").write_text((root / "stack.txt").read_text())
    return root


@pytest.fixture(scope="module")
def out(clips, tmp_path_factory):
    out = tmp_path_factory.mktemp("tracked")
    counts = track(Model(BrightSpots()), clips, out)
    assert (counts["clips"], counts["tracks"], counts["frames"]) == (4, 4, 120)
    return out


@pytest.mark.parametrize("name", ["stack", "video", "pages", "stills"])
def test_every_form_of_a_clip_gives_the_same_tracks(clips, out, name):
    own = [line for line in lines(out) if line["clip"] == name]
    assert [line["detections"] for line in own] == tracked(np.load(clips / "stack.npy"))
    assert [line["frame"] for line in own] == list(range(30))
    assert [line.get("time") for line in own[:2]] == ([0, 0.1] if name == "video" else [None] * 2)

    reported = [(line["frame"], x) for line in own for x in line["detections"]]
    rows = [
        [n, x["track"], *x["box"][:2], *np.subtract(x["box"][2:], x["box"][:2])]
        for n, x in reported
    ]
    np.testing.assert_array_equal(read_mot(out / f"tracks/{name}.txt")[:, :6], rows)
    summaries = map(json.loads, (out / "tracks.jsonl").read_text().splitlines())
    (summary,) = (x for x in summaries if x["clip"] == name)
    assert (summary["first"]["frame"], summary["frames"]) == (reported[0][0], len(reported))

    pictures, _ = decode_video(out / own[0]["overlay"])
    green = [(x[..., 1].astype(int) - x[..., 0] > 60).sum() for x in pictures]
    assert len(green) == 30 and not green[0] and green[-1] > 20


def test_loose_frames_are_put_in_order(clips, tmp_path):
    track(Model(BrightSpots()), sorted(clips.glob("stills/*")), tmp_path, overlays=False, fps=5)
    assert [(x["source"], x["time"]) for x in lines(tmp_path)] == [
        (str(clips / f"stills/f{n}.PNG"), n / 5) for n in range(30)
    ]


def test_tracking_scores_better_than_searching_each_frame(clips, out, tmp_path):
    predict(Model(BrightSpots()), clips, tmp_path, overlays=False)
    searched, followed = (score_video(x / "results.jsonl", clips) for x in (tmp_path, out))
    assert searched["false_alarms_per_frame"] > 1 and searched["Pd"] < 20
    assert math.isnan(searched["track_breaks"]) and searched["frames"] == 120
    assert len({x["false_alarms_per_frame"] for x in searched["clips"].values()}) == 1
    delay = followed["frames_to_first_alarm"]
    assert delay < 10 and followed["Pd"] == pytest.approx(100 * (30 - delay) / 30)
    assert followed["false_alarms_per_frame"] == followed["track_breaks"] == 0
    assert followed["clips"]["video"]["false_tracks_per_minute"] == 0


def test_the_report_has_each_clip_and_can_be_compared(clips, out, tmp_path):
    score = ("score", "video", out / "results.jsonl", "--labels", clips)
    assert "clip 'pages'" in mmir(*score, "--report", tmp_path / "a").out
    assert mmir_json(*score, "--report", tmp_path / "b")["clips"].keys() >= {"stack", "video"}
    mmir_json("report", tmp_path / "a", tmp_path / "b", "--out", tmp_path / "both")
    assert (tmp_path / "both/report.html").read_text().count('<th scope="row">stills</th>') == 2
    assert "False alarms a frame" in (tmp_path / "a/table.tex").read_text()


def test_what_is_missing_from_the_results_or_the_labels_is_not_passed_over(clips, out, tmp_path):
    whole = score_video(out / "results.jsonl", clips)["clips"]["pages"]["Pd"]
    text = (out / "results.jsonl").read_text().splitlines()
    (cut := tmp_path / "cut.jsonl").write_text("\r\n".join(text[:15]), "utf-8-sig")
    assert score_video(cut, clips)["Pd"] == pytest.approx(whole - 50)
    assert "pages.txt" in mmir_error("score", "video", cut, "--labels", tmp_path)
    cut.write_text("\n".join(text[:2] * 2))
    assert "twice" in mmir_error("score", "video", cut, "--labels", clips)
    cut.write_text('{"source": "a", "frame": "one"}')
    assert "Line 1" in mmir_error("score", "video", cut, "--labels", clips)


def test_a_frame_that_cannot_be_read_stops_nothing(clips, tmp_path):
    stills = (clips / "stills").copy(tmp_path / "stills")
    (stills / "f20.PNG").write_bytes(b"no picture")
    counts = track(Model(BrightSpots()), stills, tmp_path / "out")
    assert (counts["failed"], counts["frames"], counts["tracks"]) == (1, 29, 1)
    assert score_video(counts["results"], clips)["clips"].keys() == {"stills"}
    with pytest.raises(InputError, match=r"f20\.PNG"):
        list(Model(BrightSpots()).track(stills))


def test_it_replaces_only_its_own_results(clips, tmp_path):
    model, folder = Model(BrightSpots()), (clips / "stills").copy(tmp_path / "stills")
    for _ in range(2):  # its own overlay is no input the second time
        assert track(model, folder, folder / "out")["clips"] == 1
    before = contents(folder / "out")
    with pytest.raises(InputError, match="other inputs"):
        track(model, clips / "video.mkv", folder / "out")
    with pytest.raises(InputError, match="did not write"):
        predict(model, folder, folder / "out")
    assert contents(folder / "out") == before


@pytest.mark.parametrize("kind", ["seg", "det"])
def test_an_export_tracks_without_pytorch(kind, clips, tmp_path, request):
    mmir_json("export", request.getfixturevalue(f"{kind}_checkpoint"), tmp_path / "model.onnx")
    program = "import sys, mmir_command; sys.exit(mmir_command.main() or 'torch' in sys.modules)"
    options = [tmp_path / "model.onnx", clips / "video.mkv", "--out", tmp_path / "out"]
    subprocess.run(
        [sys.executable, "-c", program, "track", *options, "--threshold", "0.001"], check=True
    )
    assert len(lines(tmp_path / "out")) == 30
    assert any(x["track"] for line in lines(tmp_path / "out") for x in line["detections"])


def test_predict_ignores_a_region_too(seg_checkpoint, det_checkpoint, clips, tmp_path):
    mask = Image.new("RGB", (160, 128))
    mask.paste("white", (0, 0, 80, 128))
    mask.save(tmp_path / "mask.png")
    for number, (model, least) in enumerate([(seg_checkpoint, 0.5), (det_checkpoint, 0)]):
        sides = []
        for options in ([], ["--ignore", tmp_path / "mask.png"]):
            frame, out = clips / "stills/f0.PNG", tmp_path / f"out{number}"
            mmir_json("predict", model, frame, "--out", out, "--threshold", least, *options)
            sides.append({x["box"][0] + x["box"][2] >= 160 for x in lines(out)[0]["detections"]})
        assert sides == [{False, True}, {True}]
    with pytest.raises(InputError, match="mask to ignore is 160x128"):
        Model(BrightSpots(), ignore=tmp_path / "mask.png")(np.zeros((40, 40), np.uint8))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["-"], "--raw"),
        (["-", "--raw", "640", "uint8"], "WIDTHxHEIGHT"),
        (["-", "--raw", "640x512", "int3"], "uint16"),
        (["0", "1"], "alone"),
        (["file:///clip.mp4"], "rtsp://"),
        (["absent.mp4"], "absent.mp4"),
        (["absent.mp4", "--fps", "0"], "--fps"),
        (["absent.mp4", "--ignore", "absent.png"], "absent.png"),
    ],
)
def test_a_mistake_is_named(seg_checkpoint, tmp_path, arguments, cause):
    assert cause in mmir_error("track", seg_checkpoint, *arguments, "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_clips_of_one_name_are_not_scored_as_one(clips, tmp_path):
    for camera in "ab":
        (tmp_path / "in" / camera).mkdir(parents=True)
        (clips / "stills").copy_into(tmp_path / "in" / camera)
    for run, cause in ((predict, "twice"), (track, "of their own")):
        results = run(Model(BrightSpots()), tmp_path / "in", tmp_path / cause, overlays=False)[
            "results"
        ]
        with pytest.raises(InputError, match=cause):
            score_video(results, clips)

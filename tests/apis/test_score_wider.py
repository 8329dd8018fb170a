import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mmir_plugin.apis.score_wider import score_wider
from mmir_plugin.data.results.wider import read_detections, read_ground_truth, write_detections
from mmir_plugin.errors import InputError
from tests.detection_cases import write_wider_truth

FACES = [[10, 10, 40, 40], [100, 10, 8, 8]]
FILE = "{}\n1\n10 10 40 40 0.9\n"


@pytest.fixture
def truth(tmp_path):
    return write_wider_truth(tmp_path / "truth", dict.fromkeys("ab", (FACES, [], [1], [1, 2])))


@pytest.fixture
def out(tmp_path):
    (tmp_path / "out/event").mkdir(parents=True)
    for name in "ab":
        (tmp_path / f"out/event/{name}.txt").write_text(FILE.format(name))
    return tmp_path / "out"


def test_retinaface_gets_its_published_figures_with_no_toolbox(real_data, tmp_path):
    archive = real_data(
        "predictions/wider-val-retinaface-mnet025.tar.gz",
        what="what Pytorch_Retinaface's MobileNet0.25 writes for WIDER FACE's validation set, as",
    )
    subprocess.run(["tar", "xzf", archive, "-C", tmp_path], check=True)
    program = (
        "import sys, mmir_command\n"
        "try: mmir_command.main()\n"
        "finally: assert not {'torch', 'mmengine'} & set(sys.modules)"
    )
    arguments = ["score", "wider", tmp_path, "--ground-truth", real_data("WIDER_FACE"), "--json"]
    result = json.loads(subprocess.check_output([sys.executable, "-c", program, *arguments]))
    figures = [result[name] for name in ("easy", "medium", "hard")]
    assert figures == pytest.approx([90.70, 88.16, 73.82], abs=0.02)
    assert (result["coverage"], result["images_scored"]) == ("complete", 3226)


def test_the_published_subsets_sizes(real_data):
    truth = read_ground_truth(real_data("WIDER_FACE"))
    assert sum(kept.sum(axis=0) for _, kept in truth.values()).tolist() == [7211, 13319, 31958]


def test_missing_files_are_named_or_the_score_is_partial(out, truth):
    (out / "event/b.txt").unlink()
    with pytest.raises(InputError, match=r"(?s)1 of 2 .*--partial.*b\.txt"):
        score_wider(out, truth)
    result = score_wider(out, truth, partial=True)
    assert (result["medium"], result["hard"], result["coverage"]) == (100, 50, "partial")
    assert (result["images_scored"], result["images_total"]) == (1, 2)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_as_other_tools_save_them(out, truth, encoding):
    (out / "event/a.txt").unlink()
    text = "event/a.jpg\r\n 1 \r\n\r\n1e1\t10.0  40 40 0.9 \r\n\r\n"
    (out / "A.TXT").write_bytes(text.encode(encoding))
    assert score_wider(out, truth)["hard"] == 50


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "must start with"),
        ("1 1 2 2 0.5\n1 1 2 2 0.5", "must start with"),
        ("a\n2\n1 1 2 2 0.5", "announces 2 boxes and holds 1"),
        ("a\n1\n1 1 2 2", "five finite"),
        ("a\n1\n1,1,2,2,0.5", "five finite"),
        ("a\n1\n1 1 2 2 nan", "five finite"),
    ],
)
def test_a_malformed_file_is_named(out, truth, text, message):
    (out / "event/a.txt").write_text(text)
    with pytest.raises(InputError, match=rf"a\.txt.*{message}"):
        score_wider(out, truth)


def test_wrong_folders(out, truth):
    with pytest.raises(InputError, match="not a folder"):
        score_wider(out / "typo", truth)
    with pytest.raises(InputError, match="no file for any"):
        score_wider(truth, truth, partial=True)
    with pytest.raises(InputError, match=r"lacks wider_face_val\.mat"):
        score_wider(out, out)
    shutil.copytree(out / "event", out / "second run")
    with pytest.raises(InputError, match="same image"):
        score_wider(out, truth)
    (truth / "wider_hard_val.mat").write_text("<html>")
    with pytest.raises(InputError, match=r"wider_hard_val\.mat is not"):
        score_wider(out, truth)


@given(st.lists(st.tuples(*[st.floats(allow_nan=False, allow_infinity=False)] * 5), max_size=4))
def test_written_rows_are_read_back_exactly(tmp_path_factory, rows):
    rows = np.reshape(rows, (-1, 5))
    path = write_detections(tmp_path_factory.getbasetemp(), Path("x/0--Parade/a.b.jpg"), rows)
    assert path.parts[-2:] == ("0--Parade", "a.b.txt")
    assert np.array_equal(read_detections(path), rows)

import json
from pathlib import Path

import pytest

from tests.helpers import mmir_json


@pytest.mark.slow
def test_the_demo_predicts_the_unseen_scenes_and_says_where_the_pictures_are(tmp_path):
    summary = mmir_json("demo", "--out", tmp_path)
    lines = [json.loads(line) for line in Path(summary["results"]).read_text().splitlines()]
    assert len(lines) == len(list(Path(summary["overlays"]).iterdir())) == 16
    assert sum(bool(line["detections"]) for line in lines) > 8
    assert (
        summary["video, tracked"].startswith(("Pd 8", "Pd 9")) and Path(summary["video"]).is_file()
    )

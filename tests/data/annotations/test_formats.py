import json

import pytest

from mmir_plugin.apis.score_boxes import score_boxes
from mmir_plugin.data.annotations.formats import FORMATS, Format, Labels
from mmir_plugin.data.annotations.records import AnnotatedImage, Box
from mmir_plugin.det.datasets import MMIRBoxDataset
from tests.data.annotations.writers import write_image


def test_one_row_lets_training_and_scoring_read_a_new_format(tmp_path, monkeypatch):
    def read(source):
        name, *corners = (source.path / "labels.csv").read_text().split(",")
        box = Box(tuple(map(float, corners)), name)
        return Labels([AnnotatedImage("a", source.path / "a.png", (box,))], lambda: [name])

    row = Format(lambda root: (root / "labels.csv").exists(), read)
    monkeypatch.setattr("mmir_plugin.data.annotations.formats.FORMATS", {"csv": row} | FORMATS)
    write_image(tmp_path / "a.png")
    (tmp_path / "labels.csv").write_text("bird,2,3,12,13")

    dataset = MMIRBoxDataset(str(tmp_path))
    assert dataset.metainfo["classes"] == ("bird",)
    assert dataset.get_data_info(0)["instances"][0]["bbox"] == [2, 3, 12, 13]
    found = [dict(image_id="a", category_id=1, bbox=[2, 3, 10, 10], score=1)]
    (results := tmp_path / "found.json").write_text(json.dumps(found))
    assert score_boxes(results, tmp_path)["mAP50"] == pytest.approx(99.5)

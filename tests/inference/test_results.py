import json
import pickle

import pytest

from mmir_plugin import Detection, Target, load_model


def test_detections_are_typed_and_still_dicts(seg_checkpoint, det_checkpoint, scenes):
    frame = scenes / "images/test_0000.png"
    target = load_model(seg_checkpoint, threshold=0.01)(frame).detections[0]
    box = load_model(det_checkpoint, threshold=0)(frame).detections[0]
    assert (type(target), type(box)) == (Target, Detection)
    for found in (target, box):
        assert found.box == found["box"] and found.score == found["score"]
        assert json.loads(json.dumps(found)) == found == pickle.loads(pickle.dumps(found))
    target.area = 7
    assert target["area"] == 7
    with pytest.raises(AttributeError, match="has no centroid"):
        _ = box.centroid

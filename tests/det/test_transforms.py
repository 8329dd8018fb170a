import numpy as np
import pytest
from mmdet.structures.bbox import HorizontalBoxes

from mmir_plugin.det.transforms import SFEDETRAugment


@pytest.mark.parametrize("box_type", [np.asarray, HorizontalBoxes])
def test_labels_and_flags_stay_with_their_boxes(box_type):
    boxes = box_type(np.float32([[0, 0, 5, 5], [40, 20, 50, 30], [50, 10, 60, 20]]))
    results = SFEDETRAugment(size=(20, 50), scale=(2, 2), shift=0, hsv=(0, 0, 0), flip=1)(
        dict(
            img=np.full((40, 100, 3), (10, 20, 30), np.uint8),
            gt_bboxes=boxes,
            gt_bboxes_labels=np.array([0, 1, 2]),
            gt_ignore_flags=np.array([False, True, False]),
        )
    )
    assert results["img"].shape[:2] == results["img_shape"] == (20, 50)
    assert (results["img"] == (10, 20, 30)).all()
    assert type(results["gt_bboxes"]) is type(boxes)
    corners = getattr(results["gt_bboxes"], "tensor", results["gt_bboxes"])
    assert corners.tolist() == [[25, 10, 35, 20], [15, 0, 25, 10]]
    assert results["gt_bboxes_labels"].tolist() == [1, 2]
    assert results["gt_ignore_flags"].tolist() == [True, False]

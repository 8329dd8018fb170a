"""WIDER FACE is scored on its validation set, so training never looks at that."""

_base_ = "detection.py"

data_root = "data/WIDER_FACE"
source = dict(type="MMIRWiderFaceDataset", data_root=data_root)

train_dataloader = dict(dataset=dict(source, split="train"))
test_dataloader = dict(dataset=dict(source, split="val"))
test_evaluator = [dict(type="WiderFaceMetric", data_root=data_root), dict(type="SFEDETRMetric")]

"""WIDER FACE's published figures are those of its validation set, so that is our test set."""

_base_ = "detection.py"

data_root = "data/WIDER_FACE"
source = dict(type="MMIRWiderFaceDataset", data_root=data_root)

train_dataloader = dict(dataset=dict(source, split="train"))
val_dataloader = test_dataloader = dict(dataset=dict(source, split="val"))
val_evaluator = test_evaluator = [
    dict(type="WiderFaceMetric", data_root=data_root),
    dict(type="SFEDETRMetric"),
]

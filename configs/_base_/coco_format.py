"""A COCO-format set: `images/`, `train.json` and `test.json`. Class names come from the files."""

_base_ = "detection.py"

data_root = "data/my_set"
source = dict(type="MMIRCocoDataset", data_root=data_root, data_prefix=dict(img="images"))

train_dataloader = dict(dataset=dict(source, ann_file="train.json"))
val_dataloader = test_dataloader = dict(dataset=dict(source, ann_file="test.json"))
val_evaluator = test_evaluator = dict(type="SFEDETRMetric")

"""A set of your own, as a labelling tool exported it. Its classes come from the files."""

_base_ = "detection.py"

data_root = "data/my_set"
source = dict(type="MMIRBoxDataset", data_root=data_root, data_prefix=dict(img="images"))

train_dataloader = dict(dataset=source)
val_dataloader = test_dataloader = dict(dataset=source)
val_evaluator = test_evaluator = dict(type="SFEDETRMetric")

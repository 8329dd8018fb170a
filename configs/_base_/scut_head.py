_base_ = "detection.py"

data_root = "data/SCUT-HEAD"
source = dict(type="SCUTHeadDataset", data_root=data_root, partition="published")

train_dataloader = dict(dataset=dict(source, split="train"))
test_dataloader = dict(dataset=dict(source, split="test"))
val_dataloader = dict(
    _base_.test_dataloader, dataset=dict(_base_.test_dataloader.dataset, **source, split="val")
)
val_evaluator = dict(type="SFEDETRMetric")
test_evaluator = dict(type="SFEDETRMetric")
val_cfg = dict(type="ValLoop")

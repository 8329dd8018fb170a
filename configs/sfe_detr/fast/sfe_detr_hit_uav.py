"""The short recipe on HIT-UAV: thermal frames from a drone, at their own size."""

_base_ = "../../_base_/narrow_detector.py"

size = pipeline_size = (512, 640)
model = dict(bbox_head=dict(num_classes=4))
train_pipeline, test_pipeline = _base_.train_pipeline, _base_.test_pipeline
steps = {step["type"]: step for step in train_pipeline + test_pipeline}
steps["SFEDETRMosaic"].update(size=size, hsv=(0, 0, 0.4))
steps["ResizeFrame"].update(size=size)
tta_pipeline = [steps.get(step["type"], step) for step in _base_.tta_pipeline]

data_root = "data/HIT-UAV/normal_xml"
source = dict(type="MMIRVocDataset", data_root=data_root, one_based=False)

train_dataloader = dict(dataset=dict(source, split="train", pipeline=train_pipeline))
val_dataloader = dict(dataset=dict(source, split="val", pipeline=test_pipeline))
test_dataloader = dict(dataset=dict(source, split="test", pipeline=test_pipeline))
val_evaluator = test_evaluator = dict(type="SFEDETRMetric")
train_cfg = dict(val_interval=2)
default_hooks = dict(checkpoint=dict(save_best="mAP50"))

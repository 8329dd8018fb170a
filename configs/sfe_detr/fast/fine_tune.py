"""The shipped detector, adapted to your own COCO-format set. See `sfe_detr_custom.py`."""

_base_ = "../../_base_/narrow_detector.py"

load_from = "sfe-detr-hit-uav"

data_root = "data/my_set"
source = dict(type="MMIRCocoDataset", data_root=data_root, data_prefix=dict(img="images"))

train_dataloader = dict(
    batch_size=2,
    num_workers=1,
    sampler=dict(images=80),
    dataset=dict(source, ann_file="train.json"),
)
val_dataloader = test_dataloader = dict(dataset=dict(source, ann_file="test.json"))
val_evaluator = test_evaluator = dict(type="SFEDETRMetric")
train_cfg = dict(max_epochs=7)
auto_scale_lr = dict(base_batch_size=2)

"""The last eight images of SCUT-HEAD's training list, small and unaugmented."""

_base_ = "scut_head.py"

size = pipeline_size = (256, 256)
train_pipeline, test_pipeline = _base_.train_pipeline, _base_.test_pipeline
steps = {step["type"]: step for step in train_pipeline + test_pipeline}
steps["SFEDETRAugment"].update(
    size=size, scale=(1.0, 1.0), shift=0.0, hsv=(0.0, 0.0, 0.0), flip=0.0
)
steps["ResizeFrame"].update(size=size)
tta_pipeline = [steps.get(step["type"], step) for step in _base_.tta_pipeline]
eight = dict(split="train", indices=-8)
train_dataloader = dict(
    batch_size=4,
    num_workers=0,
    persistent_workers=False,
    dataset=dict(eight, pipeline=train_pipeline),
)
test_dataloader = val_dataloader = dict(num_workers=0, dataset=dict(eight, pipeline=test_pipeline))

train_cfg = dict(max_epochs=150, val_interval=25)
optim_wrapper = dict(optimizer=dict(lr=5e-4))
param_scheduler = [
    dict(type="MMIRWarmupCosineLR", by_epoch=False, warmup_steps=10, start=0.1, floor=0.02)
]
custom_hooks = []
default_hooks = dict(checkpoint=dict(interval=50))

"""What `mmir demo sfe-detr` trains, on the scenes that it draws."""

_base_ = "../sfe_detr_custom.py"

size = pipeline_size = (96, 96)
model = dict(decoder=dict(num_queries=30), bbox_head=dict(num_denoising=12))
train_pipeline, test_pipeline = _base_.train_pipeline, _base_.test_pipeline
steps = {step["type"]: step for step in train_pipeline + test_pipeline}
steps["SFEDETRAugment"].update(size=size, scale=(0.9, 1.1), hsv=(0.0, 0.0, 0.0))
steps["ResizeFrame"].update(size=size)
tta_pipeline = [steps.get(step["type"], step) for step in _base_.tta_pipeline]
train_dataloader = dict(
    batch_size=4, num_workers=0, persistent_workers=False, dataset=dict(pipeline=train_pipeline)
)
test_dataloader = dict(num_workers=0, dataset=dict(pipeline=test_pipeline))

val_dataloader = val_evaluator = val_cfg = None

train_cfg = dict(max_epochs=8)
optim_wrapper = dict(optimizer=dict(lr=4e-4))
param_scheduler = [
    dict(type="MMIRWarmupCosineLR", by_epoch=False, warmup_steps=10, start=0.1, floor=0.02)
]
custom_hooks = []
default_hooks = dict(logger=dict(interval=24), checkpoint=dict(interval=8))
randomness = dict(seed=0)

"""SFE-DETR with a short recipe. A data set's config adds its data."""

_base_ = ["sfe_detr.py", "detection.py"]

model = dict(
    decoder=dict(anchor_cells=2, relative_steps=True),
    bbox_head=dict(matchability=True),
    dense_head=dict(type="SFEDETRDenseHead"),
)
train_pipeline = [
    dict(type="LoadFrame"),
    dict(type="ScaleFrame"),
    dict(type="LoadAnnotations", with_bbox=True),
    dict(type="SFEDETRMosaic", size=_base_.size, scale=(0.6, 1.6)),
    dict(type="PackDetInputs"),
]
train_dataloader = dict(
    sampler=dict(_delete_=True, type="MMIREpochSampler", images=4000),
    dataset=dict(pipeline=train_pipeline),
)

train_cfg = dict(max_epochs=10)
optim_wrapper = dict(
    _delete_=True,
    type="OptimWrapper",
    optimizer=dict(type="MMIRMuon", lr=1e-3, weight_decay=0.05, widest=1024),
    clip_grad=dict(max_norm=1.0),
)
param_scheduler = [
    dict(type="MMIRWarmupCosineLR", by_epoch=False, warmup_steps=200, start=0.02, floor=0.02)
]
custom_hooks = [
    dict(type="EMAHook", momentum=0.02, update_buffers=True),
    dict(type="WholeImagesHook", share=0.15),
]

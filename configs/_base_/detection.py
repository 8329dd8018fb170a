"""The SFE-DETR paper's input size, augmentation and schedule. A data set's config adds its data."""

_base_ = "runtime.py"

default_scope = "mmdet"
size = pipeline_size = (640, 640)  # a config of yours sets `size` alone

train_pipeline = [
    dict(type="LoadFrame"),
    dict(type="ScaleFrame"),
    dict(type="LoadAnnotations", with_bbox=True),
    dict(type="SFEDETRAugment", size=size),
    dict(type="PackDetInputs"),
]
# "instances" keeps the truth in a results dump, for mmdet's eval_metric.py.
meta_keys = ("img_id", "img_path", "ori_shape", "img_shape", "scale_factor", "instances")
test_pipeline = [
    # DetInferencer insists on this loader's name; color_type 6 keeps the bit depth there.
    dict(type="LoadImageFromFile", color_type=6),
    dict(type="ScaleFrame"),
    dict(type="ResizeFrame", size=size),
    dict(type="LoadAnnotations", with_bbox=True),
    dict(type="PackDetInputs", meta_keys=meta_keys),
]
tta_model = dict(
    type="DetTTAModel", tta_cfg=dict(nms=dict(type="nms", iou_threshold=0.6), max_per_img=100_000)
)
flips = dict(
    type="TestTimeAug",
    transforms=[
        [dict(type="RandomFlip", prob=0.0), dict(type="RandomFlip", prob=1.0)],
        [test_pipeline[-2]],
        [dict(type="PackDetInputs", meta_keys=(*meta_keys, "flip", "flip_direction"))],
    ],
)
tta_pipeline = [*test_pipeline[:-2], flips]

train_dataloader = dict(
    batch_size=8,
    num_workers=4,
    persistent_workers=True,
    sampler=dict(type="DefaultSampler", shuffle=True),
    dataset=dict(pipeline=train_pipeline),
)
val_dataloader = test_dataloader = dict(
    batch_size=4,
    num_workers=2,
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(test_mode=True, pipeline=test_pipeline),
)
val_cfg = dict(type="ValLoop")
test_cfg = dict(type="TestLoop")

# Where there is no validation list, the test set is scored once, after the last epoch.
train_cfg = dict(type="EpochBasedTrainLoop", max_epochs=200, val_interval=1_000_000)
optim_wrapper = dict(
    type="OptimWrapper",
    optimizer=dict(type="AdamW", lr=1e-4, weight_decay=1e-4),
    paramwise_cfg=dict(norm_decay_mult=0.0, bias_decay_mult=0.0),
    clip_grad=dict(max_norm=0.1),
)
auto_scale_lr = dict(enable=False, base_batch_size=8)
param_scheduler = [
    dict(type="MMIRWarmupCosineLR", by_epoch=False, warmup_steps=2000, start=0.001, floor=0.01)
]
custom_hooks = [dict(type="EMAHook", ema_type="ExpMomentumEMA", momentum=1e-4, update_buffers=True)]

default_hooks = dict(visualization=dict(type="DetVisualizationHook"))
visualizer = dict(
    type="DetLocalVisualizer", name="visualizer", vis_backends=[dict(type="LocalVisBackend")]
)

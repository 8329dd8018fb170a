"""Infrared data with the MDAFNet paper's augmentation, tested at each frame's own size."""

default_scope = "mmseg"
data_root = "data/IRSTD-1k"
pipeline_size = None  # so that a `size` in a config of yours sets the training crops

model = dict(
    data_preprocessor=dict(
        type="SegDataPreProcessor",
        mean=[123.675, 116.28, 103.53],
        std=[58.395, 57.12, 57.375],
        bgr_to_rgb=True,
    )
)
train_pipeline = [
    dict(type="LoadFrame"),
    dict(type="ScaleFrame"),
    dict(type="MDAFNetAugment", size=256),
    dict(type="PackSegInputs"),
]
test_pipeline = [dict(type="LoadFrame"), dict(type="ScaleFrame"), dict(type="PackSegInputs")]
tta_pipeline = [
    *test_pipeline[:-1],
    dict(
        type="TestTimeAug",
        transforms=[
            [
                dict(type="RandomFlip", prob=0.0, direction="horizontal"),
                dict(type="RandomFlip", prob=1.0, direction="horizontal"),
                dict(type="RandomFlip", prob=1.0, direction="vertical"),
            ],
            [dict(type="PackSegInputs")],
        ],
    ),
]
tta_model = dict(type="IRSTDTTAModel")

train_dataloader = dict(
    batch_size=4,
    drop_last=True,
    num_workers=2,
    persistent_workers=True,
    sampler=dict(type="DefaultSampler", shuffle=True),
    dataset=dict(type="IRSTDDataset", data_root=data_root, split="train", pipeline=train_pipeline),
)
test_dataloader = dict(
    batch_size=1,
    num_workers=1,
    sampler=dict(type="DefaultSampler", shuffle=False),
    dataset=dict(
        type="IRSTDDataset",
        data_root=data_root,
        split="test",
        test_mode=True,
        # MMSegInferencer insists on this loader's name; color_type 6 keeps the bit depth there.
        pipeline=[dict(type="LoadImageFromFile", color_type=6), *test_pipeline[1:]],
    ),
)
test_evaluator = dict(type="IRSTDMetric")
test_cfg = dict(type="TestLoop")
visualizer = dict(
    type="SegLocalVisualizer", name="visualizer", vis_backends=[dict(type="LocalVisBackend")]
)

norm_cfg = dict(type="BN", eps=1e-3, momentum=0.03)
model = dict(
    type="SFEDETR",
    data_preprocessor=dict(
        type="DetDataPreprocessor", mean=[0, 0, 0], std=[255, 255, 255], bgr_to_rgb=True
    ),
    backbone=dict(type="MMIRResNet18", out_indices=(1, 2, 3), norm_cfg=norm_cfg),
    neck=dict(
        type="MMIRHybridEncoder",
        in_channels=[128, 256, 512],
        encoder=dict(type="MMIRAIFI"),
        norm_cfg=norm_cfg,
    ),
    decoder=dict(
        type="SFEDETRDecoder", in_channels=[256, 256, 256], num_queries=300, norm_cfg=norm_cfg
    ),
    bbox_head=dict(type="SFEDETRHead", num_classes=1),
    test_cfg=dict(threshold=0.5),
)

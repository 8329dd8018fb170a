"""Our detector on mmdet's ResNet-50. An `init_cfg` would give it ImageNet weights."""

_base_ = "../sfe_detr/sfe_detr_custom.py"

model = dict(
    backbone=dict(_delete_=True, type="ResNet", depth=50, norm_eval=False),
    neck=dict(in_channels=[256, 512, 1024, 2048]),
)

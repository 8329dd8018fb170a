"""The baseline, with the same recipe and data."""

_base_ = "sfe_detr_scut_head.py"

model = dict(
    backbone=dict(type="MMIRResNet18", out_indices=(1, 2, 3)),
    neck=dict(type="MMIRHybridEncoder", in_channels=[128, 256, 512], encoder=dict(type="MMIRAIFI")),
)

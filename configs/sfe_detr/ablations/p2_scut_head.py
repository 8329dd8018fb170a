"""Table 2: the baseline with a fourth, finer level."""

_base_ = "../rtdetr_r18_scut_head.py"

model = dict(
    backbone=dict(out_indices=(0, 1, 2, 3)),
    neck=dict(type="MMIRHybridEncoderP2", in_channels=[64, 128, 256, 512]),
    decoder=dict(in_channels=[128, 256, 256, 256], anchor_cells=8),
)

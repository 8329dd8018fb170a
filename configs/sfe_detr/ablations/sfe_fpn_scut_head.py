"""Table 5, row 4."""

_base_ = "../rtdetr_r18_scut_head.py"

model = dict(
    backbone=dict(out_indices=(0, 1, 2, 3)),
    neck=dict(type="SFEFPN", in_channels=[64, 128, 256, 512]),
)

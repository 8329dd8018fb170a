"""SFE-DETR is RT-DETR-R18 with three swaps."""

_base_ = "rtdetr_r18.py"

model = dict(
    backbone=dict(type="ISDNet", out_indices=(0, 1, 2, 3)),
    neck=dict(type="SFEFPN", in_channels=[64, 128, 256, 512], encoder=dict(type="MHMSA")),
)

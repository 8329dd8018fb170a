"""RT-DETR-R18 as its authors trained it on COCO: what `mmir convert` makes of their weights."""

_base_ = ["../_base_/rtdetr_r18.py", "../_base_/coco_format.py"]

norm_cfg = dict(type="BN", eps=1e-5, momentum=0.1)
model = dict(
    backbone=dict(norm_cfg=norm_cfg),
    neck=dict(norm_cfg=norm_cfg),
    decoder=dict(norm_cfg=norm_cfg),
    bbox_head=dict(num_classes=80),
)

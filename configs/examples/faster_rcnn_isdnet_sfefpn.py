"""mmdet's own Faster R-CNN config, with one line added and two parts swapped."""

_base_ = (
    __import__("mmdet").__path__[0] + "/.mim/configs/faster_rcnn/faster-rcnn_r50_fpn_1x_coco.py"
)

custom_imports = dict(imports=["mmir_plugin"])
model = dict(
    backbone=dict(_delete_=True, type="ISDNet"),
    neck=dict(_delete_=True, type="SFEFPN", in_channels=[64, 128, 256, 512], num_outs=4),
    # SFE-FPN starts at stride 8, where FPN starts at 4.
    rpn_head=dict(anchor_generator=dict(scales=[4], strides=[8, 16, 32, 64])),
    roi_head=dict(bbox_roi_extractor=dict(featmap_strides=[8, 16, 32])),
)

"""mmdet's own RetinaNet config, with one line added and two parts swapped."""

_base_ = __import__("mmdet").__path__[0] + "/.mim/configs/retinanet/retinanet_r50_fpn_1x_coco.py"

custom_imports = dict(imports=["mmir_plugin"])
model = dict(
    backbone=dict(_delete_=True, type="ISDNet"),
    neck=dict(_delete_=True, type="SFEFPN", in_channels=[64, 128, 256, 512], num_outs=5),
)

"""mmdet's own DINO config, with one line added and two parts swapped."""

_base_ = __import__("mmdet").__path__[0] + "/.mim/configs/dino/dino-4scale_r50_8xb2-12e_coco.py"

custom_imports = dict(imports=["mmir_plugin"])
model = dict(
    backbone=dict(_delete_=True, type="ISDNet"),
    neck=dict(_delete_=True, type="SFEFPN", in_channels=[64, 128, 256, 512], num_outs=4),
)

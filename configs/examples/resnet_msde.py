"""MSDE alone after a ResNet; SLS beside cross-entropy, on two channels."""

_base_ = "../_base_/stock_segmentor.py"

widths = [64, 128, 256, 512]
model = dict(
    backbone=dict(type="ResNetV1c", depth=18),
    neck=dict(type="MSDE", in_channels=widths),
    decode_head=dict(
        type="UPerHead",
        in_channels=widths,
        in_index=[0, 1, 2, 3],
        channels=64,
        num_classes=2,
        loss_decode=[dict(type="CrossEntropyLoss"), dict(type="SLSLoss", loss_weight=0.5)],
    ),
)

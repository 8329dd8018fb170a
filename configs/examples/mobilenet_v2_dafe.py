"""DAFE alone, with another wavelet, on the two finest of MobileNetV2's levels."""

_base_ = "../_base_/stock_segmentor.py"

widths = [24, 32, 96, 320]
model = dict(
    backbone=dict(type="MobileNetV2"),
    neck=dict(type="DAFE", in_channels=widths, levels=[0, 1], wavelet="db2"),
    decode_head=dict(
        type="SegformerHead",
        in_channels=widths,
        in_index=[0, 1, 2, 3],
        channels=64,
        num_classes=2,
        loss_decode=dict(type="SLSLoss"),
    ),
)

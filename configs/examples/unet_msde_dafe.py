"""Both necks after mmseg's UNet, which lists its coarsest map first; SLS on one channel."""

_base_ = "../_base_/stock_segmentor.py"

# The head reads the last map alone, so the necks leave the others be.
levels = dict(in_channels=[256, 128, 64, 32, 16], levels=[4])
model = dict(
    backbone=dict(type="UNet", base_channels=16),
    neck=[dict(type="MSDE", **levels), dict(type="DAFE", **levels)],
    decode_head=dict(
        type="FCNHead",
        in_channels=16,
        channels=16,
        num_classes=2,
        out_channels=1,
        threshold=0.5,
        loss_decode=dict(type="SLSLoss"),
    ),
)

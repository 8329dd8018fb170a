"""The fast recipe on an SFE-DETR of half the paper's width, which takes a quarter of the work."""

_base_ = "fast_recipe.py"

model = dict(
    backbone=dict(width=32),
    neck=dict(
        in_channels=[32, 64, 128, 256],
        out_channels=128,
        encoder=dict(num_heads=4, feedforward_channels=512),
    ),
    decoder=dict(in_channels=[128, 128, 128], channels=128, hidden_channels=512, num_heads=4),
    bbox_head=dict(channels=128),
    dense_head=dict(in_channels=128),
)

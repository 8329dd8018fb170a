"""Both necks inside SegFormer-B0."""

_base_ = "mobilenet_v2_dafe.py"

widths = [32, 64, 160, 256]
model = dict(
    backbone=dict(
        type="MixVisionTransformer", embed_dims=32, num_layers=[2, 2, 2, 2], num_heads=[1, 2, 5, 8]
    ),
    neck=[dict(type="MSDE", in_channels=widths), dict(type="DAFE", in_channels=widths)],
    decode_head=dict(in_channels=widths),
)

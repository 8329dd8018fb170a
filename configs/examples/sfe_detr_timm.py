"""Our detector on a timm backbone, through mmseg's wrapper. Needs `pip install timm`."""

_base_ = "../sfe_detr/sfe_detr_custom.py"

model = dict(
    backbone=dict(
        _delete_=True,
        type="mmseg.TIMMBackbone",
        model_name="mobilenetv3_large_100",
        pretrained=False,
        out_indices=(1, 2, 3, 4),
    ),
    neck=dict(in_channels=[24, 40, 112, 960]),
)

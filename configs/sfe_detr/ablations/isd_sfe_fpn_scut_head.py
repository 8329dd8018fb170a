"""Table 5, row 6."""

_base_ = "../sfe_detr_scut_head.py"

model = dict(neck=dict(encoder=dict(type="MMIRAIFI")))

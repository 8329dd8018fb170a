"""Table 5, row 5."""

_base_ = "../rtdetr_r18_scut_head.py"

model = dict(backbone=dict(type="ISDNet"), neck=dict(encoder=dict(type="MHMSA")))

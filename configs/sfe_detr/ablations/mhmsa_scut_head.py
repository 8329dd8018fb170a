"""Table 5, row 3."""

_base_ = "../rtdetr_r18_scut_head.py"

model = dict(neck=dict(encoder=dict(type="MHMSA")))

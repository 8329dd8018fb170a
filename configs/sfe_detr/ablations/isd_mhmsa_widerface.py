"""Table 6, row 3."""

_base_ = "../rtdetr_r18_widerface.py"

model = dict(backbone=dict(type="ISDNet"), neck=dict(encoder=dict(type="MHMSA")))

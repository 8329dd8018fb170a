"""Table 6, row 2."""

_base_ = "../rtdetr_r18_widerface.py"

model = dict(backbone=dict(type="ISDNet"))

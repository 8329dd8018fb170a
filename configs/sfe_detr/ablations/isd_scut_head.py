"""Table 5, row 2."""

_base_ = "../rtdetr_r18_scut_head.py"

model = dict(backbone=dict(type="ISDNet"))

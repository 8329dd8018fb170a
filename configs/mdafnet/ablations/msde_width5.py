# Table III: 5 scales in the edge module.
_base_ = "../mdafnet_irstd1k.py"

model = dict(neck=[dict(_base_.msde, width=5)])

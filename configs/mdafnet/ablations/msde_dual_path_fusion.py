# Table IV, row 4, read as the learned blend without its product path.
_base_ = "../mdafnet_irstd1k.py"

model = dict(neck=[dict(_base_.msde, fusion=dict(type="DualPathFusion"))])

# Table IV, row 3: feature * edges.
_base_ = "../mdafnet_irstd1k.py"

model = dict(neck=[dict(_base_.msde, fusion=dict(type="ProductFusion"))])

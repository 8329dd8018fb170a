# Table II's baseline, and row 1 of Table IV: the Res-Block U-Net alone.
_base_ = "../mdafnet_irstd1k.py"

model = dict(neck=None)

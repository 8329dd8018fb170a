# Table V, w/o AFM.
_base_ = "../mdafnet_irstd1k.py"

model = dict(neck=[dict(_base_.dafe, modulation=None)])

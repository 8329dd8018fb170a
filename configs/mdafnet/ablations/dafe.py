# Table II's Baseline+DAFE, and the first row of Table V.
_base_ = "../mdafnet_irstd1k.py"

model = dict(neck=[_base_.dafe])

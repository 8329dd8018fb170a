# Table V, w/o Adaptive Residual, read as a plain sum of the input and its enhanced form.
_base_ = "../mdafnet_irstd1k.py"

model = dict(neck=[dict(_base_.dafe, residual=None)])

# Table V, w/o MSKP: one 3x3 convolution takes its place, which gives the paper's counts.
_base_ = "../mdafnet_irstd1k.py"

model = dict(neck=[dict(_base_.dafe, perception=dict(type="PlainPerception"))])

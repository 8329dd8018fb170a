# Table V, w/o DWT/IDWT: the two band-mixing convolutions go too, and MSKP runs at full size.
_base_ = "../mdafnet_irstd1k.py"

model = dict(neck=[dict(_base_.dafe, wavelet=None)])

"""A check that the detector can learn: it fits eight SCUT-HEAD images, and is tested on them."""

_base_ = ["../../_base_/rtdetr_r18.py", "../../_base_/fit_eight_images.py"]

model = dict(decoder=dict(num_queries=100), bbox_head=dict(num_denoising=50))

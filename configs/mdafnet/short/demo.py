"""What `mmir demo` trains, on the scenes that it draws."""

_base_ = "stage1_small_crops.py"

train_dataloader = dict(batch_size=6, num_workers=0, persistent_workers=False)
test_dataloader = dict(num_workers=0)
train_cfg = dict(max_epochs=8)
custom_hooks = []
default_hooks = dict(logger=dict(interval=16), checkpoint=dict(interval=8))
randomness = dict(seed=0)

"""The shipped model, adapted to some tens of frames from another camera."""

_base_ = "stage3_wide_views.py"

load_from = "mdafnet-irstd1k"
train_cfg = dict(max_epochs=14)
optim_wrapper = dict(optimizer=dict(lr=3e-4))
auto_scale_lr = dict(base_batch_size=2)
param_scheduler = [dict(_base_.param_scheduler[0], warmup_steps=30)]
custom_hooks = [
    dict(type="EMAHook", momentum=0.01, update_buffers=True),
    dict(type="FalseAlarmMiningHook", at=(0, 0.5)),
]

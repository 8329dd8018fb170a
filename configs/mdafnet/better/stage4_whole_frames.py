"""Last stage: whole frames, unmirrored, so that targets are as rare as they will be in use."""

_base_ = "stage3_wide_views.py"

model = dict(decode_head=dict(loss_decode=dict(pixel_weight=600)))
train_pipeline = [step for step in _base_.train_pipeline if step["type"] != "RandomFlip"]
steps = {step["type"]: step for step in train_pipeline}
steps["AimedCrop"].update(size=512, zoom=None)
train_dataloader = dict(batch_size=1, dataset=dict(times=1, dataset=dict(pipeline=train_pipeline)))

train_cfg = dict(max_epochs=2)
optim_wrapper = dict(optimizer=dict(lr=2e-4))
auto_scale_lr = dict(base_batch_size=2)
param_scheduler = [dict(_base_.param_scheduler[0], warmup_steps=40)]
custom_hooks = [_base_.custom_hooks[0]]

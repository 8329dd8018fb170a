"""Third stage: views wide enough for the channel gates to learn what a whole scene is like."""

_base_ = "stage2_large_crops.py"

model = dict(
    hold_gates=False,
    mosaic=1,
    norm_eval=True,
    decode_head=dict(loss_decode=dict(pixel_weight=300)),
)
train_pipeline = _base_.train_pipeline
steps = {step["type"]: step for step in train_pipeline}
steps["AimedCrop"].update(size=256, aimed=0.6)
train_pipeline.insert(
    train_pipeline.index(steps["GainAndOffset"]), dict(type="RandomFlip", prob=0.5)
)
train_dataloader = dict(batch_size=2, dataset=dict(times=2, dataset=dict(pipeline=train_pipeline)))

train_cfg = dict(max_epochs=13)
optim_wrapper = dict(optimizer=dict(lr=9e-4))
auto_scale_lr = dict(base_batch_size=4)
param_scheduler = [dict(_base_.param_scheduler[0], floor=0.1)]
custom_hooks = [_base_.custom_hooks[0], dict(type="FalseAlarmMiningHook", at=(0.1,))]

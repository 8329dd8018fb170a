"""Second stage: larger crops teach it to know clutter by context."""

_base_ = "stage1_small_crops.py"

model = dict(mosaic=2)
# Upright: scenes have a way up, and the labels sit a fraction of a pixel to one side.
train_pipeline = [step for step in _base_.train_pipeline if step["type"] != "FlipAndTurn"]
steps = {step["type"]: step for step in train_pipeline}
steps["AimedCrop"].update(size=128, aimed=0.5, mined=0.8)
train_dataloader = dict(batch_size=8, dataset=dict(times=5, dataset=dict(pipeline=train_pipeline)))

train_cfg = dict(max_epochs=10)
optim_wrapper = dict(optimizer=dict(lr=1.5e-3))
auto_scale_lr = dict(base_batch_size=16)
custom_hooks = [_base_.custom_hooks[0], dict(type="FalseAlarmMiningHook", at=(0,))]

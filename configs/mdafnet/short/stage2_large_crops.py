"""Second half, started with `load_from`: large crops teach it to pass over clutter."""

_base_ = "stage1_small_crops.py"

model = dict(norm_eval=True)
train_pipeline = _base_.train_pipeline
steps = {step["type"]: step for step in train_pipeline}
steps["AimedCrop"]["size"] = 256
train_dataloader = dict(batch_size=2, dataset=dict(pipeline=train_pipeline))

train_cfg = dict(max_epochs=1)
optim_wrapper = dict(optimizer=dict(lr=3e-4))
auto_scale_lr = dict(base_batch_size=2)

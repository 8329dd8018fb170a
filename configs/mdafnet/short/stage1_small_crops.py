"""A schedule short enough for a CPU, first half: small crops teach the network the targets."""

_base_ = "../mdafnet_irstd1k.py"

model = dict(
    decode_head=dict(loss_decode=dict(type="PooledIoULoss"), warmup_share=0, prior_bias=-5.0)
)
train_pipeline = [
    dict(type="LoadFrame"),
    dict(type="ScaleFrame"),
    dict(type="AimedCrop", size=64),
    dict(type="FlipAndTurn"),
    dict(type="GainAndOffset"),
    dict(type="PackSegInputs"),
]
train_dataloader = dict(batch_size=12, num_workers=1, dataset=dict(pipeline=train_pipeline))

train_cfg = dict(max_epochs=24)
optim_wrapper = dict(
    optimizer=dict(type="AdamW", lr=2e-3, weight_decay=0.01), clip_grad=dict(max_norm=1.0)
)
auto_scale_lr = dict(base_batch_size=12)
param_scheduler = [
    dict(type="MMIRWarmupCosineLR", by_epoch=False, warmup_steps=50, start=0.02, floor=0.02)
]
custom_hooks = [dict(type="EMAHook", momentum=0.02, update_buffers=True)]

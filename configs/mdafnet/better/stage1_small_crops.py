"""The recommended recipe, first stage: mosaics of small crops teach the targets' outlines."""

_base_ = "../mdafnet_irstd1k.py"

model = dict(
    hold_gates=True,
    mosaic=3,
    decode_head=dict(loss_decode=dict(type="PooledIoULoss"), warmup_share=0, prior_bias=-5.0),
)
train_pipeline = [
    dict(type="LoadFrame"),
    dict(type="ScaleFrame"),
    dict(type="AimedCrop", size=64, aimed=0.5, mined=0.7, zoom=(0.6, 1.5)),
    dict(type="FlipAndTurn"),
    dict(type="GainAndOffset", gain=(0.6, 1.4), offset=30),
    dict(type="SensorFaults"),
    dict(type="PackSegInputs"),
]
frames = dict(_base_.train_dataloader.dataset, pipeline=train_pipeline)
train_dataloader = dict(
    batch_size=18,
    num_workers=1,
    dataset=dict(_delete_=True, type="RepeatDataset", times=10, dataset=frames),
)

train_cfg = dict(max_epochs=16, val_interval=4)
optim_wrapper = dict(
    optimizer=dict(type="MMIRMuon", lr=3e-3, weight_decay=0.03), clip_grad=dict(max_norm=1.0)
)
auto_scale_lr = dict(base_batch_size=18)
param_scheduler = [
    dict(type="MMIRWarmupCosineLR", by_epoch=False, warmup_steps=100, start=0.02, floor=0.02)
]
custom_hooks = [
    dict(type="EMAHook", momentum=0.004, update_buffers=True),
    dict(type="FalseAlarmMiningHook", at=(0.12, 0.5)),
]

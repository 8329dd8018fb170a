_base_ = __import__("mmir_plugin").config_path("mdafnet/mdafnet_irstd1k.py")

model = dict(
    backbone=dict(channels=[8, 8]),
    neck=[
        dict(type="MSDE", edge_source="image", in_channels=[3, 8, 8], levels=[1]),
        dict(type="DAFE", in_channels=[3, 8, 8], levels=[1]),
    ],
    decode_head=dict(in_channels=[8, 8], warmup_share=0),
)
train_pipeline = _base_.train_pipeline
train_pipeline[2]["size"] = 32
train_dataloader = dict(num_workers=0, dataset=dict(pipeline=train_pipeline))
test_dataloader = dict(num_workers=0)
train_cfg = dict(max_epochs=40)
randomness = dict(seed=0)

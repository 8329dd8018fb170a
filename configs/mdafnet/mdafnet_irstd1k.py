"""MDAFNet with the paper's recipe. The last checkpoint is the result."""

_base_ = ["../_base_/runtime.py", "../_base_/irstd.py"]

channels = [3, 16, 32, 64, 128, 256]  # the image, four skips and the bottleneck
msde = dict(type="MSDE", in_channels=channels, levels=[1, 2, 3, 4], edge_source="image")
dafe = dict(type="DAFE", in_channels=channels, levels=[1, 2, 3, 4])
model = dict(
    type="MDAFNet",
    data_preprocessor=dict(size_divisor=16),
    backbone=dict(type="ResBlockEncoder"),
    neck=[msde, dafe],
    decode_head=dict(
        type="ResBlockHead",
        loss_decode=dict(type="SLSLoss"),
        warmup_share=6 / 400,
        threshold=0.5,
    ),
)

train_cfg = dict(type="EpochBasedTrainLoop", max_epochs=400)
optim_wrapper = dict(type="OptimWrapper", optimizer=dict(type="Adagrad", lr=0.05))
auto_scale_lr = dict(enable=False, base_batch_size=4)
default_hooks = dict(visualization=dict(type="IRSTDVisualizationHook"))

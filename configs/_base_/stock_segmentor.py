"""mmseg's own `EncoderDecoder` on infrared data. An example adds the backbone, neck and head."""

_base_ = ["runtime.py", "irstd.py"]

model = dict(
    type="EncoderDecoder",
    data_preprocessor=dict(size_divisor=32, test_cfg=dict(size_divisor=32)),
    test_cfg=dict(mode="whole"),
)
train_cfg = dict(type="EpochBasedTrainLoop", max_epochs=100)
optim_wrapper = dict(type="OptimWrapper", optimizer=dict(type="AdamW", lr=1e-3))
default_hooks = dict(visualization=dict(type="IRSTDVisualizationHook"))

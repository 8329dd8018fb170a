custom_imports = dict(imports=["mmir_plugin"])
runner_type = "MMIRRunner"

default_hooks = dict(
    logger=dict(type="LoggerHook", interval=50),
    checkpoint=dict(type="CheckpointHook", interval=1, max_keep_ckpts=3),
    deploy=dict(type="DeployHook"),
)
env_cfg = dict(dist_cfg=dict(backend="nccl"))
sync_bn = "torch"  # takes effect on several GPUs only
log_processor = dict(by_epoch=True, window_size=50)
randomness = dict(seed=None)
load_from = None
resume = False

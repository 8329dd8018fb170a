"""`transformers`' RT-DETR-R18 with random weights: an implementation that is not ours."""

import torch
from torch import nn
from transformers import RTDetrConfig, RTDetrForObjectDetection, RTDetrResNetConfig


def their_config(**options):
    backbone = RTDetrResNetConfig(
        depths=[2] * 4, hidden_sizes=[64, 128, 256, 512], layer_type="basic", out_indices=[2, 3, 4]
    )
    sizes = dict(encoder_in_channels=[128, 256, 512], hidden_expansion=0.5, decoder_layers=3)
    return RTDetrConfig(backbone_config=backbone, **sizes | options)


@torch.no_grad()
def their_model(**options):
    """No weight is left at 0 or 1, where a wrong mapping would go unseen."""
    torch.manual_seed(0)
    model = RTDetrForObjectDetection(their_config(**options))
    for module in model.modules():
        if isinstance(module, nn.Conv2d | nn.Linear):
            module.weight.normal_(std=module.weight[0].numel() ** -0.5)
        elif isinstance(module, nn.LayerNorm) or hasattr(module, "running_var"):
            module.weight.uniform_(0.8, 1.2)
        if getattr(module, "bias", None) is not None:
            module.bias.normal_(std=0.1)
        if hasattr(module, "running_var"):
            module.running_mean.normal_(std=0.1)
            module.running_var.uniform_(0.6, 1.2)
    return model.eval()

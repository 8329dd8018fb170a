"""The blocks that a config can name inside a backbone or a neck."""

from torch import nn

from mmir_plugin.nn.sfe_detr import encoder, large_kernels

BLOCKS: tuple[type[nn.Module], ...] = (
    large_kernels.ShiftWiseConv,
    large_kernels.LargeKernelConv,
    large_kernels.DilatedReparamConv,
    encoder.MMIRAIFI,
    encoder.MHMSA,
)

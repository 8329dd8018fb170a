"""The transformer layers that a neck applies to its coarsest map: AIFI and MHMSA."""

from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from mmir_plugin.errors import InputError
from mmir_plugin.nn.layers.branches import total
from mmir_plugin.nn.layers.conv import ConvNorm, Norm
from mmir_plugin.nn.layers.depthwise import DepthwiseNorm


class EncoderLayer(nn.Module):
    """A post-norm transformer layer on a map. A subclass supplies the attention."""

    def __init__(self, channels: int, num_heads: int, feedforward: int, eps: float) -> None:
        super().__init__()
        if channels % num_heads or channels % 4:
            raise InputError(
                f"{type(self).__name__} needs a width that divides by 4 and by num_heads "
                f"({num_heads}), not {channels}. Change the neck's out_channels, or num_heads."
            )
        self.attention_norm = nn.LayerNorm(channels, eps)
        self.feedforward = nn.Sequential(
            nn.Linear(channels, feedforward), nn.GELU(), nn.Linear(feedforward, channels)
        )
        self.feedforward_norm = nn.LayerNorm(channels, eps)

    def attend(self, x: Tensor) -> Tensor:
        """N x HW x C updates for an N x C x H x W map."""
        raise NotImplementedError

    def forward(self, x: Tensor) -> Tensor:
        tokens = self.attention_norm(_tokens(x) + self.attend(x))
        tokens = self.feedforward_norm(tokens + self.feedforward(tokens))
        return tokens.reshape(x.shape[0], *x.shape[2:], -1).permute(0, 3, 1, 2)


class MMIRAIFI(EncoderLayer):
    """RT-DETR's self-attention, with fixed sines and cosines added to queries and keys.

    Args:
        norm: Unused: a neck offers it to every encoder layer, and this one has only LayerNorms.
    """

    def __init__(
        self,
        channels: int = 256,
        *,
        num_heads: int = 8,
        feedforward_channels: int = 1024,
        norm: Norm = nn.BatchNorm2d,
    ) -> None:
        super().__init__(channels, num_heads, feedforward_channels, eps=1e-5)
        self.attention = nn.MultiheadAttention(channels, num_heads, batch_first=True)

    def attend(self, x: Tensor) -> Tensor:
        tokens = _tokens(x)
        placed = tokens + position_encoding(x)
        return self.attention(placed, placed, tokens, need_weights=unfused_is_faster(tokens))[0]


class MHMSA(EncoderLayer):
    """Eqs. 7 to 11: attention to a pooled multi-scale context, plus channel attention.

    As in CMTFNet, where the block comes from, the queries are the input itself.

    Args:
        pooled_size: Keys and values lie on a grid of this side, whatever the map's size.
    """

    def __init__(
        self,
        channels: int = 256,
        *,
        num_heads: int = 8,
        feedforward_channels: int = 1024,
        pooled_size: int = 16,
        norm: Norm = nn.BatchNorm2d,
    ) -> None:
        super().__init__(channels, num_heads, feedforward_channels, eps=1e-6)
        self.num_heads, self.pooled_size = num_heads, pooled_size
        conv, hidden = partial(ConvNorm, act=nn.SiLU, norm=norm), channels // 4
        self.reduce = conv(channels, hidden)
        self.scales = nn.ModuleList(
            nn.Sequential(
                DepthwiseNorm(hidden, 3, dilation=dilation, act=nn.SiLU, norm=norm),
                conv(hidden, channels),
            )
            for dilation in (3, 5, 7)
        )
        self.blend = conv(channels, channels)
        self.key_value = conv(channels, 2 * channels)
        self.channel_gate = nn.Sequential(
            nn.Linear(channels, hidden), nn.ReLU6(), nn.Linear(hidden, channels), nn.Sigmoid()
        )

    def attend(self, x: Tensor) -> Tensor:
        reduced = self.reduce(x)
        context = self.blend(total(scale(reduced) for scale in self.scales)) * x
        keys, values = _tokens(self.key_value(pool_to(context, self.pooled_size))).chunk(2, dim=2)
        tokens = _tokens(x)
        gated = tokens * self.channel_gate(tokens.mean(1, keepdim=True))
        return attention(tokens, keys, values, self.num_heads) + gated


def attention(queries: Tensor, keys: Tensor, values: Tensor, num_heads: int) -> Tensor:
    """Multi-head attention on N x L x C tokens, without projections."""

    def heads(tokens: Tensor) -> Tensor:
        return tokens.reshape(*tokens.shape[:2], num_heads, -1).transpose(1, 2)

    queries, keys, values = heads(queries), heads(keys), heads(values)
    if unfused_is_faster(values):
        attended = (queries * queries.shape[3] ** -0.5 @ keys.mT).softmax(3) @ values
    else:
        attended = F.scaled_dot_product_attention(queries, keys, values)
    return attended.transpose(1, 2).flatten(2)


def unfused_is_faster(tokens: Tensor) -> bool:
    """On a CPU, fused attention's backward pass in bfloat16 takes up to ten times as long."""
    return tokens.is_cpu and tokens.requires_grad and tokens.dtype == torch.bfloat16


def position_encoding(x: Tensor) -> Tensor:
    """HW x C codes for a map: the sines and cosines of the row, then those of the column."""
    _, channels, height, width = x.shape
    steps = partial(torch.arange, device=x.device, dtype=torch.promote_types(x.dtype, torch.float))
    frequencies = 10000.0 ** (-steps(channels // 4) / (channels // 4))

    def waves(length: int) -> Tensor:
        angles = steps(length)[:, None] * frequencies
        return torch.cat([angles.sin(), angles.cos()], dim=1)

    rows, columns = waves(height)[:, None], waves(width)[None]
    codes = torch.cat([rows.expand(-1, width, -1), columns.expand(height, -1, -1)], dim=2)
    return codes.flatten(0, 1).to(x.dtype)


def pool_to(x: Tensor, size: int) -> Tensor:
    """Adaptive average pooling as two matrix products, which ONNX can express."""

    def averages(length: int) -> Tensor:
        bins = torch.arange(size, device=x.device)[:, None]
        cells = torch.arange(length, device=x.device)
        overlaps = ((cells + 1) * size > bins * length) & (cells * size < (bins + 1) * length)
        weights = overlaps.to(x.dtype)
        return weights / weights.sum(1, keepdim=True)

    return averages(x.shape[2]) @ x @ averages(x.shape[3]).T


def _tokens(x: Tensor) -> Tensor:
    return x.flatten(2).transpose(1, 2)

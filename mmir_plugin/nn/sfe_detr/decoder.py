"""RT-DETR's query selection and deformable decoder (Zhao et al., CVPR 2024)."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from mmir_plugin.errors import InputError
from mmir_plugin.nn.layers.conv import ConvNorm, Norm
from mmir_plugin.nn.layers.deformable import DeformableAttention, Shapes
from mmir_plugin.nn.sfe_detr.boxes import Predictions, refine, shift_and_scale
from mmir_plugin.nn.sfe_detr.denoising import NoisyQueries
from mmir_plugin.nn.sfe_detr.encoder import unfused_is_faster
from mmir_plugin.nn.sfe_detr.head import MLP, SFEDETRHead

FINEST_ANCHOR = 0.05  # RT-DETR's, as a share of the input; it doubles from level to level
ANCHOR_MARGIN = 0.01
_WIDEST_ANCHOR = 0.9


class DecoderLayer(nn.Module):
    """Self-attention, deformable attention and a feed-forward block, each normalised after."""

    def __init__(
        self, channels: int, hidden_channels: int, num_heads: int, num_levels: int, num_points: int
    ) -> None:
        super().__init__()
        self.self_attention = nn.MultiheadAttention(channels, num_heads, batch_first=True)
        self.cross_attention = DeformableAttention(channels, num_heads, num_levels, num_points)
        self.feed_forward = MLP(channels, hidden_channels, channels)
        self.norms = nn.ModuleList(nn.LayerNorm(channels) for _ in range(3))

    def forward(
        self,
        queries: Tensor,
        positions: Tensor,
        boxes: Tensor,
        tokens: Tensor,
        shapes: Shapes,
        blocked: Tensor | None = None,
    ) -> Tensor:
        placed = queries + positions
        seen, _ = self.self_attention(
            placed, placed, queries, need_weights=unfused_is_faster(positions), attn_mask=blocked
        )
        queries = self.norms[0](queries + seen)
        sampled = self.cross_attention(queries + positions, boxes, tokens, shapes)
        queries = self.norms[1](queries + sampled)
        return self.norms[2](queries + self.feed_forward(queries))


class SFEDETRDecoder(nn.Module):
    """Picks the most promising tokens as queries, and refines their boxes layer by layer.

    Args:
        in_channels: The width of each level, finest first.
        num_queries: The most objects that an image can yield. No weight depends on it, so it
            can be raised after training. An input with fewer tokens uses them all.
        anchor_cells: The side that boxes start with, in cells of their level, and so in pixels
            whatever the input's size. At 640, 4 gives RT-DETR's shares of the input; 0 asks for
            those shares at any size.
        relative_steps: Moves each box in units of its own size, not by logits of the input's.

    Weights only make sense with the last two, so they hold them, as `box_rules`, and loading
    sets both. Weights that have none follow RT-DETR's rules.
    """

    box_rules: Tensor

    def __init__(
        self,
        in_channels: Sequence[int] = (256, 256, 256),
        *,
        channels: int = 256,
        hidden_channels: int = 1024,
        num_queries: int = 300,
        num_layers: int = 3,
        num_heads: int = 8,
        num_points: int = 4,
        anchor_cells: int = 4,
        relative_steps: bool = False,
        norm: Norm = nn.BatchNorm2d,
    ) -> None:
        super().__init__()
        if num_queries < 1:
            raise InputError(f"num_queries is {num_queries}. It must be at least 1.")
        if not isinstance(anchor_cells, int) or anchor_cells < 0:
            raise InputError(f"anchor_cells is {anchor_cells}. Give a whole number from 0 up.")
        self.anchor_cells, self.relative_steps = anchor_cells, relative_steps
        self.register_buffer("box_rules", torch.tensor([anchor_cells, relative_steps]))
        self.channels, self.num_queries, self.num_layers = channels, num_queries, num_layers
        projections = [ConvNorm(width, channels, norm=norm) for width in in_channels]
        selection = nn.Linear(channels, channels)
        self.projections = nn.ModuleList(projections)
        self.selection = nn.Sequential(selection, nn.LayerNorm(channels))
        self.position = MLP(4, 2 * channels, channels)
        self.layers = nn.ModuleList(
            DecoderLayer(channels, hidden_channels, num_heads, len(in_channels), num_points)
            for _ in range(num_layers)
        )
        for layer in (selection, *self.position.linears()):
            nn.init.xavier_uniform_(layer.weight)
        for projection in projections:
            nn.init.xavier_uniform_(projection.conv.weight)

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any) -> None:
        if any(name.startswith(prefix) for name in state_dict):
            rules = state_dict.setdefault(f"{prefix}box_rules", torch.zeros_like(self.box_rules))
            self.anchor_cells, self.relative_steps = int(rules[0]), bool(rules[1])
        super()._load_from_state_dict(state_dict, prefix, *args)

    def _refine(self, boxes: Tensor, steps: Tensor) -> Tensor:
        return shift_and_scale(boxes, steps) if self.relative_steps else refine(boxes, steps)

    def forward(self, levels: Sequence[Tensor], head: SFEDETRHead) -> tuple[Tensor, Tensor]:
        """The last layer's N x Q x classes logits and N x Q x 4 boxes."""
        tokens, shapes = self._tokens(levels)
        queries, _, boxes = self._select(tokens, shapes, head)
        for stage, layer in enumerate(self.layers, 1):
            queries = layer(queries, self.position(boxes.to(tokens.dtype)), boxes, tokens, shapes)
            boxes = self._refine(boxes, head.box_branches[stage](queries))
        return head.class_branches[-1](queries).to(boxes.dtype), boxes

    def stages(
        self, levels: Sequence[Tensor], head: SFEDETRHead, noisy: NoisyQueries
    ) -> tuple[Predictions, Predictions]:
        """For training: the ordinary queries at every stage, and the noisy ones at every layer."""
        tokens, shapes = self._tokens(levels)
        queries, selected_logits, selected_boxes = self._select(tokens, shapes, head)
        sizes = [noisy.labels.shape[1], queries.shape[1]]
        blocked = noisy.blocked(queries.shape[1])
        queries = torch.cat([head.label_embedding(noisy.labels), queries.detach()], 1)
        boxes = torch.cat([noisy.boxes, selected_boxes.detach()], 1)

        all_logits, all_boxes = [], []
        for stage, layer in enumerate(self.layers, 1):
            reference = boxes.detach()
            queries = layer(queries, self.position(reference), reference, tokens, shapes, blocked)
            steps = head.box_branches[stage](queries)
            all_logits.append(head.class_branches[stage](queries).to(boxes.dtype))
            # The same box twice: the supervised one's gradient goes back one layer, and no more.
            all_boxes.append(self._refine(boxes, steps))
            boxes = self._refine(reference, steps)

        noisy_logits, logits = torch.stack(all_logits).split(sizes, 2)
        noisy_boxes, boxes = torch.stack(all_boxes).split(sizes, 2)
        ordinary = Predictions(
            torch.cat([selected_logits[None].to(logits.dtype), logits]),
            torch.cat([selected_boxes[None], boxes]),
        )
        return ordinary, Predictions(noisy_logits, noisy_boxes)

    def _tokens(self, levels: Sequence[Tensor]) -> tuple[Tensor, Shapes]:
        if len(levels) != len(self.projections):
            raise InputError(
                f"The decoder is given {len(levels)} levels but its in_channels lists "
                f"{len(self.projections)}. List the width of each output of the neck."
            )
        maps = [project(level) for project, level in zip(self.projections, levels, strict=True)]
        tokens = torch.cat([level.flatten(2).transpose(1, 2) for level in maps], 1)
        return tokens, [(level.shape[2], level.shape[3]) for level in maps]

    def _select(
        self, tokens: Tensor, shapes: Shapes, head: SFEDETRHead
    ) -> tuple[Tensor, Tensor, Tensor]:
        """The features, logits and boxes of the tokens that score highest."""
        # Boxes never take half precision: bfloat16 would place them to within 2 pixels of 640.
        dtype = torch.promote_types(tokens.dtype, torch.float32)
        anchors = _anchors(shapes, self.anchor_cells, tokens.device, dtype)
        centres = anchors[:, :2]
        inside = ((centres > ANCHOR_MARGIN) & (centres < 1 - ANCHOR_MARGIN)).all(-1, keepdim=True)
        usable = tokens * inside.to(tokens.dtype)
        features = self.selection(usable.detach())
        logits = head.class_branches[0](features)
        best = logits.amax(-1).topk(min(self.num_queries, tokens.shape[1])).indices

        def chosen(values: Tensor) -> Tensor:
            return values.gather(1, best[..., None].expand(-1, -1, values.shape[2]))

        if usable.requires_grad:  # computed again, so that the backward pass skips the others
            features = self.selection(chosen(usable))
            logits = head.class_branches[0](features)
        else:
            features, logits = chosen(features), chosen(logits)
        boxes = self._refine(anchors[best], head.box_branches[0](features))
        return features, logits, boxes.masked_fill(~inside[best], 1.0)


def _anchors(shapes: Shapes, cells: int, device: torch.device, dtype: torch.dtype) -> Tensor:
    """T x 4: a square on the centre of every cell of every level."""
    anchors = []
    for level, (height, width) in enumerate(shapes):
        rows, columns = (torch.arange(n, device=device).to(dtype) + 0.5 for n in (height, width))
        y, x = torch.meshgrid(rows / height, columns / width, indexing="ij")
        sides = [cells / width, cells / height] if cells else [FINEST_ANCHOR * 2**level] * 2
        sizes = [(torch.ones_like(x) * side).clamp(max=_WIDEST_ANCHOR) for side in sides]
        anchors.append(torch.stack([x, y, *sizes], -1).flatten(0, 1))
    return torch.cat(anchors)

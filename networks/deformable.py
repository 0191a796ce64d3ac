"""Deformable attention over several levels, which are scales or, in DSDDN's equation 4, frames."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from networks.attention import MASKED

Shape = tuple[int, int]  # rows, columns


def sample_levels(value: Tensor, locations: Tensor, weights: Tensor, shapes: Sequence[Shape]) -> Tensor:
    """The reference form. Points beyond a level's edge read zeros.

    value [B, S, heads, D] holds the levels' cells end to end; locations [B, Q, heads, L, P, 2] are x and y
    from 0 to 1; weights are [B, Q, heads, L, P]. Returns [B, Q, heads * D].
    """
    batch, _, heads, depth = value.shape
    levels = value.permute(0, 2, 3, 1).flatten(0, 1).split([rows * columns for rows, columns in shapes], -1)
    grids = (2 * locations - 1).transpose(1, 2).flatten(0, 1)  # [B * heads, Q, L, P, 2]
    weights = weights.transpose(1, 2).flatten(0, 1)[:, None]
    total = value.new_zeros(())
    for index, (level, shape) in enumerate(zip(levels, shapes, strict=True)):
        samples = functional.grid_sample(level.unflatten(-1, shape), grids[:, :, index], align_corners=False)
        total = total + (samples * weights[:, :, :, index]).sum(-1)
    return total.reshape(batch, heads * depth, -1).transpose(1, 2)


class _ExportedSampling(torch.autograd.Function):
    """Exports as one node, which later becomes either the TensorRT plugin or plain operators."""

    @staticmethod
    def forward(_: Any, value: Tensor, locations: Tensor, weights: Tensor, shapes: Sequence[Shape]) -> Tensor:
        return sample_levels(value, locations, weights, shapes)

    @staticmethod
    def symbolic(graph: Any, value: Any, locations: Any, weights: Any, shapes: Sequence[Shape]) -> Any:
        sides = [side for shape in shapes for side in shape]
        node = graph.op("edgetrack::EdgetrackDeformableAttention", value, locations, weights, level_shapes_i=sides)
        batch, _, heads, depth = value.type().varyingSizes()
        width = heads * depth if heads and depth else None
        return node.setType(value.type().with_sizes([batch, locations.type().varyingSizes()[1], width]))


class DeformableAttention(nn.Module):
    """Each head reads a few points near the query's reference point in each of up to `frames` maps."""

    def __init__(self, width: int, heads: int, points: int, frames: int = 1, head_width: int = 32) -> None:
        super().__init__()
        self.heads, self.points, self.frames, self.head_width = heads, points, frames, head_width
        self.offsets = nn.Linear(width, heads * frames * points * 2)
        self.logits = nn.Linear(width, heads * frames * points)
        self.value = nn.Linear(width, heads * head_width)
        self.output = nn.Linear(heads * head_width, width)
        # Each head starts out looking in its own direction, half a cell further with each point.
        angles = torch.arange(heads) * 2 * math.pi / heads
        rays = torch.stack([angles.cos(), angles.sin()], -1)[:, None, None] * torch.arange(1, points + 1)[:, None] / 2
        with torch.no_grad():
            self.offsets.bias.copy_(rays.expand(heads, frames, points, 2).flatten())
            for parameter in (self.offsets.weight, self.logits.weight, self.logits.bias):
                parameter.zero_()

    def forward(
        self, query: Tensor, position: Tensor, centres: Tensor, maps: Tensor, shape: Shape, span: Tensor | None = None
    ) -> Tensor:
        """query, position [B, Q, C]; centres [B, Q, 2]; maps [B, L, cells, C]; span [B, L], 1 for maps in use."""
        batch, count, levels = int(query.shape[0]), int(query.shape[1]), int(maps.shape[1])
        query = query + position
        layout = (batch, count, self.heads, self.frames, self.points)
        offsets, logits = self.offsets(query).reshape(*layout, 2), self.logits(query).reshape(layout)
        if levels < self.frames:  # training leaves out the frames that inference masks
            offsets, logits = offsets[:, :, :, :levels], logits[:, :, :, :levels]
        if span is not None:
            logits = logits + ((1 - span) * MASKED)[:, None, None, :, None]
        weights = logits.flatten(3).softmax(-1).reshape(batch, count, self.heads, levels, self.points)
        locations = centres[:, :, None, None, None] + offsets * offsets.new_tensor([1 / shape[1], 1 / shape[0]])
        value = self.value(maps).reshape(batch, levels * shape[0] * shape[1], self.heads, self.head_width)
        sample = _ExportedSampling.apply if torch.onnx.is_in_onnx_export() else sample_levels
        return self.output(sample(value, locations, weights, [shape] * levels))

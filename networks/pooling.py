"""Precise RoI pooling as two matrix products: the exact mean of the bilinearly interpolated map over each bin.

Maps are [B, rows, columns, C]. Boxes are [B, K, 4]: x, y, width and height in the map's cells.
"""

from typing import NamedTuple

import torch
from torch import Tensor


def _hat(offset: Tensor) -> Tensor:
    return (1 - offset.abs()).relu()


def _hat_integral(offset: Tensor) -> Tensor:
    inside = offset.clamp(-1, 1)
    return inside - inside * inside.abs() / 2


class Bins(NamedTuple):
    """One axis of some boxes, cut evenly."""

    offsets: Tensor  # [B, K, bins + 1, cells]: from each cell to each edge
    fractions: Tensor  # [bins + 1, 1]: each edge's place in the box
    width: Tensor  # [B, K, 1, 1]

    def weights(self) -> Tensor:
        """[B, K, bins, cells]: each cell's share in each bin's mean."""
        return _steps(_hat_integral(self.offsets)) / self.width

    def slopes(self) -> tuple[Tensor, Tensor]:
        """The derivatives of `weights` by the box's start and by its length."""
        heights, count = _hat(self.offsets), len(self.fractions) - 1
        return _steps(heights) / self.width, (_steps(heights * self.fractions) - self.weights() / count) / self.width


def _steps(at_edges: Tensor) -> Tensor:
    return at_edges[:, :, 1:] - at_edges[:, :, :-1]


def cut_bins(features: Tensor, boxes: Tensor, count: int) -> tuple[Bins, Bins]:
    """The bins down and across."""
    fractions = torch.arange(count + 1, device=boxes.device)[:, None] / count

    def along(axis: int, cells: int) -> Bins:
        start, length = boxes[:, :, axis, None, None], boxes[:, :, axis + 2, None, None]
        return Bins(start + length * fractions - torch.arange(cells, device=boxes.device), fractions, length / count)

    return along(1, int(features.shape[1])), along(0, int(features.shape[2]))


def weigh(features: Tensor, down: Tensor, across: Tensor) -> Tensor:
    """[B, K, bins, bins, C]"""
    batch, boxes, bins, _ = map(int, down.shape)
    rows = down.flatten(1, 2) @ features.flatten(2)
    return across[:, :, None] @ rows.reshape(batch, boxes, bins, int(features.shape[2]), -1)


def pool(features: Tensor, boxes: Tensor, count: int) -> Tensor:
    down, across = cut_bins(features, boxes, count)
    return weigh(features, down.weights(), across.weights())

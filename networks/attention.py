"""Dense attention and the small parts that transformers share."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn

MASKED = -1e4  # added to a logit to take it out of a softmax; finite in FP16, unlike -inf times zero


class Attention(nn.Module):
    """Multi-head attention from plain operators, which every backend can export."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads, self.scale = heads, (width / heads) ** -0.5
        self.q_proj, self.k_proj, self.v_proj, self.out_proj = (nn.Linear(width, width) for _ in range(4))

    def forward(self, query: Tensor, key: Tensor, value: Tensor, key_valid: Tensor | None = None) -> Tensor:
        """query [B, Q, C]; key, value [B, K, C]; key_valid [B, K] of ones and zeros."""
        batch, _, width = query.shape
        split = (batch, -1, self.heads, width // self.heads)
        query = self.q_proj(query).reshape(split).transpose(1, 2) * self.scale
        logits = query @ self.k_proj(key).reshape(split).permute(0, 2, 3, 1)
        if key_valid is not None:
            logits = logits + (1 - key_valid[:, None, None]) * MASKED
        attended = logits.softmax(-1) @ self.v_proj(value).reshape(split).transpose(1, 2)
        return self.out_proj(attended.transpose(1, 2).reshape(batch, -1, width))


class MLP(nn.Module):
    def __init__(self, *widths: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(nn.Linear(a, b) for a, b in pairwise(widths))

    def forward(self, features: Tensor) -> Tensor:
        for index, layer in enumerate(self.layers):
            features = layer(features.relu() if index else features)
        return features


class ZeroResidual(nn.Module):
    """x + gain * branch(norm(x), ...). The gain starts at zero, so a new layer starts as the identity."""

    def __init__(self, width: int, branch: nn.Module) -> None:
        super().__init__()
        self.norm, self.branch = nn.LayerNorm(width), branch
        self.gain = nn.Parameter(torch.zeros(width))

    def forward(self, features: Tensor, *context: object) -> Tensor:
        return features + self.gain * self.branch(self.norm(features), *context)


def cell_centres(rows: int, columns: int) -> Tensor:
    """[1, rows * columns, 2]: x and y of each cell, from 0 to 1."""
    y, x = torch.meshgrid((torch.arange(rows) + 0.5) / rows, (torch.arange(columns) + 0.5) / columns, indexing="ij")
    return torch.stack([x, y], -1).reshape(1, -1, 2)


def sine_positions(rows: int, columns: int, width: int) -> Tensor:
    """[1, rows * columns, width]: DETR's encoding, which counts cells from 1 and puts y before x."""
    corners = cell_centres(rows, columns) + torch.tensor([0.5 / columns, 0.5 / rows])
    periods = 10000 ** (torch.arange(width // 4) / (width // 4))
    angles = 2 * math.pi * corners.flip(-1)[..., None] / periods
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(2)

"""The temporal transformer: DTE and CATE read the past frames, and DTD joins them."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from networks.attention import MLP, Attention, ZeroResidual
from networks.deformable import Shape
from networks.dsddn.config import HEADS, MEMORY, WIDTH, Config
from networks.dsddn.spatial import DeformableLayer, Proposals, grid_context


class Past(NamedTuple):
    """Earlier computed frames, newest first."""

    encodings: Tensor  # E_i [B, T, cells, WIDTH]
    queries: Tensor  # Q_i [B, T, QUERIES, WIDTH]
    confidence: Tensor  # [B, T, QUERIES]
    span: Tensor  # [B, T]: 1 for the frames in the current span, else 0


class DTE(nn.Module):
    """Temporal deformable encoder: each cell samples this frame and those in the span."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.layers = nn.ModuleList(
            DeformableLayer(config, config.temporal_points, frames=MEMORY + 1) for _ in range(config.dte_layers)
        )

    def forward(self, memory: Tensor, past: Past, shape: Shape) -> Tensor:
        position, centres = grid_context(shape, memory)
        span = torch.cat([memory.new_ones(int(memory.shape[0]), 1), past.span], 1)
        for layer in self.layers:
            memory = layer(memory, position, centres, torch.cat([memory[:, None], past.encodings], 1), shape, span)
        return memory


class QueryAttention(nn.Module):
    """Attention from the queries to others of their kind or, given none, to themselves."""

    def __init__(self) -> None:
        super().__init__()
        self.attention = Attention(WIDTH, HEADS)

    def forward(self, queries: Tensor, others: Tensor | None = None, valid: Tensor | None = None) -> Tensor:
        if others is None or valid is None:
            return self.attention(queries, queries, queries)
        # With an empty past every key is masked, and a softmax would then weigh them all.
        return self.attention(queries, others, others, valid) * valid[:, :1, None]


class CATE(nn.Module):
    """Cross-attention encoder: the queries attend to the most confident past ones, fewer in each layer."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.top_k = config.cate_top_k
        self.attend = nn.ModuleList(ZeroResidual(WIDTH, QueryAttention()) for _ in self.top_k)
        self.feed = nn.ModuleList(ZeroResidual(WIDTH, MLP(WIDTH, config.deformable_hidden, WIDTH)) for _ in self.top_k)

    def forward(self, queries: Tensor, past: Past) -> Tensor:
        in_span = past.span[:, :, None]
        rank, order = ((past.confidence + 1) * in_span).flatten(1).topk(max(self.top_k))  # 0 outside the span
        batch, frames, count = map(int, past.confidence.shape)
        first_rows = frames * count * torch.arange(batch, device=order.device)[:, None]
        confident = functional.embedding(first_rows + order, past.queries.flatten(0, 2))
        valid = rank.clamp(max=1)
        for k, attend, feed in zip(self.top_k, self.attend, self.feed, strict=True):
            queries = feed(attend(queries, confident[:, :k], valid[:, :k]))
        return queries


class DTD(nn.Module):
    """Deformable decoder: CATE's queries sample DTE's memory around their boxes' centres."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.place = nn.Linear(4, WIDTH)
        self.attend = nn.ModuleList(ZeroResidual(WIDTH, QueryAttention()) for _ in range(config.dtd_layers))
        self.layers = nn.ModuleList(DeformableLayer(config, points=4) for _ in range(config.dtd_layers))

    def forward(self, queries: Tensor, proposals: Proposals, memory: Tensor, shape: Shape) -> Tensor:
        position, centres = self.place(proposals.boxes), proposals.boxes[..., :2]
        for attend, layer in zip(self.attend, self.layers, strict=True):
            queries = layer(attend(queries), position, centres, memory[:, None], shape)
        return queries

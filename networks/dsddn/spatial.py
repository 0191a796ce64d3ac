"""The spatial transformer: DFETE encodes one frame, and STD decodes its object queries."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from networks.attention import MLP, Attention, ZeroResidual, cell_centres, sine_positions
from networks.deformable import DeformableAttention, Shape
from networks.dsddn.config import HEADS, QUERIES, WIDTH, Config


class Proposals(NamedTuple):
    queries: Tensor  # Q_i [B, QUERIES, WIDTH]
    logits: Tensor  # [B, QUERIES, classes + 1]; the last class is "no object"
    boxes: Tensor  # [B, QUERIES, 4]: centre and size, from 0 to 1


class DenseLayer(nn.Module):
    """A DETR layer: the encoder's, or with `cross` the decoder's. Names follow DETR's weight file."""

    def __init__(self, hidden: int, cross: bool) -> None:
        super().__init__()
        self.self_attn, self.self_attn_layer_norm = Attention(WIDTH, HEADS), nn.LayerNorm(WIDTH)
        if cross:
            self.encoder_attn, self.encoder_attn_layer_norm = Attention(WIDTH, HEADS), nn.LayerNorm(WIDTH)
        self.fc1, self.fc2 = nn.Linear(WIDTH, hidden), nn.Linear(hidden, WIDTH)
        self.final_layer_norm = nn.LayerNorm(WIDTH)

    def forward(self, features: Tensor, position: Tensor, keys_values: tuple[Tensor, Tensor] | None = None) -> Tensor:
        placed = features + position
        features = self.self_attn_layer_norm(features + self.self_attn(placed, placed, features))
        if keys_values is not None:
            features = self.encoder_attn_layer_norm(features + self.encoder_attn(features + position, *keys_values))
        return self.final_layer_norm(features + self.fc2(self.fc1(features).relu()))


class DeformableLayer(nn.Module):
    """Deformable attention, then a feed-forward block. DFETE, DTE and DTD differ in what they give it."""

    def __init__(self, config: Config, points: int, frames: int = 1) -> None:
        super().__init__()
        self.attend = ZeroResidual(WIDTH, DeformableAttention(WIDTH, config.deformable_heads, points, frames))
        self.feed = ZeroResidual(WIDTH, MLP(WIDTH, config.deformable_hidden, WIDTH))

    def forward(self, features: Tensor, *context: object) -> Tensor:
        return self.feed(self.attend(features, *context))


def grid_context(shape: Shape, like: Tensor) -> tuple[Tensor, Tensor]:
    """Position encodings and reference points for a map's own cells."""
    return sine_positions(*shape, WIDTH).to(like), cell_centres(*shape).to(like)


class DFETE(nn.Module):
    """Deformable feature-enhancing encoder. Its halves are separate calls, so that training can cache the first."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        self.dense = nn.ModuleList(DenseLayer(config.spatial_hidden, cross=False) for _ in range(config.dense_layers))
        self.deformable = nn.ModuleList(DeformableLayer(config, points=4) for _ in range(config.deformable_layers))

    def encode(self, tokens: Tensor, shape: Shape) -> Tensor:
        position, _ = grid_context(shape, tokens)
        for layer in self.dense:
            tokens = layer(tokens, position)
        return tokens

    def enhance(self, encoding: Tensor, shape: Shape) -> Tensor:
        position, centres = grid_context(shape, encoding)
        for layer in self.deformable:
            encoding = layer(encoding, position, centres, encoding[:, None], shape)
        return encoding


class STD(nn.Module):
    """Spatial decoder. Its boxes are the reference points of DTD and the windows of the mask head."""

    def __init__(self, config: Config, classes: int) -> None:
        super().__init__()
        self.positions = nn.Parameter(torch.randn(QUERIES, WIDTH))
        self.layers = nn.ModuleList(DenseLayer(config.spatial_hidden, cross=True) for _ in range(config.std_layers))
        self.norm = nn.LayerNorm(WIDTH)
        self.classify, self.locate = nn.Linear(WIDTH, classes + 1), MLP(WIDTH, WIDTH, WIDTH, 4)

    def forward(self, encoding: Tensor, shape: Shape) -> Proposals:
        keys = encoding + grid_context(shape, encoding)[0]
        queries = encoding.new_zeros(int(encoding.shape[0]), QUERIES, WIDTH)
        for layer in self.layers:
            queries = layer(queries, self.positions, (keys, encoding))
        queries = self.norm(queries)
        return Proposals(queries, self.classify(queries), self.locate(queries).sigmoid())


def objectness(logits: Tensor) -> Tensor:
    return 1 - logits.softmax(-1)[..., -1]

"""One encoder and one decoder layer: one head, and no feed-forward, positions or value projection.

A map is [..., cells, C].
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from networks.trdimp.config import FILTER_SIDE

SHARPNESS = 30.0


def normalise(maps: Tensor) -> Tensor:
    """Scales each whole map so that a filter-sized patch has about unit norm. No mean is removed."""
    norm = torch.linalg.vector_norm(maps, dim=(-2, -1), keepdim=True)
    return maps * (math.sqrt(int(maps.shape[-2])) / FILTER_SIDE / (norm * norm + 1e-5).sqrt())


class Memory(NamedTuple):
    """All the templates' cells, as the decoder reads them."""

    keys: Tensor  # [B, key width, n * cells]
    values: Tensor  # [B, n * cells, C + 1]: the masked features, then the mask


class Transformer(nn.Module):
    def __init__(self, width: int, key_width: int) -> None:
        super().__init__()
        self.self_key = nn.Linear(width, key_width)  # shared by the encoder and the decoder
        self.cross_key = nn.Linear(width, key_width)
        for layer in (self.self_key, self.cross_key):
            nn.init.orthogonal_(layer.weight)
            nn.init.zeros_(layer.bias)  # features are so small that a random bias would make all keys alike

    def _attend_to_self(self, cells: Tensor) -> Tensor:
        keys = functional.normalize(self.self_key(cells), dim=-1, eps=1e-4)
        return cells + (SHARPNESS * keys @ keys.transpose(-1, -2)).softmax(-1) @ cells

    def _cross_keys(self, cells: Tensor) -> Tensor:
        return functional.normalize(self.cross_key(cells), dim=-1, eps=1e-4)

    def encode(self, templates: Tensor) -> Tensor:
        """[B, n, cells, C]. Attention spans all the templates; each is then normalised alone."""
        return normalise(self._attend_to_self(templates.flatten(1, 2)).reshape(templates.shape))

    def memorise(self, encoded: Tensor, masks: Tensor) -> Memory:
        """masks: [B, n, cells]"""
        cells, mask = encoded.flatten(1, 2), masks.flatten(1)[..., None]
        return Memory(SHARPNESS * self._cross_keys(cells).transpose(1, 2), torch.cat([cells * mask, mask], -1))

    def decode(self, search: Tensor, memory: Memory) -> Tensor:
        """[B, m, cells, C]. Each of the m maps is decoded alone."""
        search = normalise(self._attend_to_self(search))
        carried = (self._cross_keys(search).flatten(1, 2) @ memory.keys).softmax(-1) @ memory.values
        carried = carried.reshape(*map(int, search.shape[:3]), -1)
        return normalise(normalise(search * carried[..., -1:]) + normalise(search + carried[..., :-1]))

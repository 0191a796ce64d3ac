"""Dual attention: over positions, and over channels."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class DualAttention(nn.Module):
    def __init__(self, width: int, key_stride: int) -> None:
        super().__init__()
        self.key_stride = key_stride
        self.query, self.key, self.value = (nn.Conv2d(width, each, 1) for each in (width // 8, width // 8, width))
        self.position_gain, self.channel_gain = nn.Parameter(torch.zeros(1)), nn.Parameter(torch.zeros(1))

    def forward(self, maps: Tensor) -> Tensor:
        """[B, C, rows, columns], of about unit variance."""
        cells, sparse = maps.flatten(2), functional.avg_pool2d(maps, self.key_stride)
        places = (self.key(sparse).flatten(2).transpose(1, 2) @ self.query(maps).flatten(2)).transpose(1, 2).softmax(-1)
        by_position = self.value(sparse).flatten(2) @ places.transpose(1, 2)
        # A mean over the cells, as their sum would saturate the softmax and overflow FP16.
        by_channel = (cells / int(cells.shape[2]) @ cells.transpose(1, 2)).softmax(-1) @ cells
        return (2 * cells + self.position_gain * by_position + self.channel_gain * by_channel).reshape(maps.shape)

"""The whole network."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from networks.box_head import BoxHead
from networks.mobilenet import MobileNet
from networks.pixels import standardise
from networks.resnet import ResNet
from networks.trdimp.config import PRESETS
from networks.trdimp.filter import FilterInitialiser, FilterOptimiser, gaussian
from networks.trdimp.iou_net import IouNet
from networks.trdimp.transformer import Memory, Transformer, normalise


class _ResNetTrunk(ResNet):
    def __init__(self) -> None:
        super().__init__(50, stages=3)

    def forward(self, image: Tensor) -> list[Tensor]:
        return super().forward(standardise(image))[1:]


class _Head(nn.Module):
    def __init__(self, inputs: int, detail_inputs: int, width: int) -> None:
        super().__init__()
        self.coarse = nn.Conv2d(inputs, width, 3, padding=1, bias=False)
        # A small trunk's last stage keeps little of the colour and texture that tell look-alikes apart.
        self.detail = nn.Conv2d(detail_inputs, width, 3, 2, 1, bias=False) if detail_inputs else None
        with torch.no_grad():  # training starts from nearly the trunk's own features
            self.coarse.weight.mul_(0.1)[:, :, 1, 1] = nn.init.orthogonal_(torch.empty(width, inputs))

    def forward(self, middle: Tensor, coarse: Tensor) -> Tensor:
        return self.coarse(coarse) + self.detail(middle) if self.detail else self.coarse(coarse)


class TrDiMP(nn.Module):
    def __init__(self, preset: str) -> None:
        super().__init__()
        self.preset, self.config = preset, PRESETS[preset]
        width, published = self.config.width, self.config.published
        self.trunk = _ResNetTrunk() if published else MobileNet()
        self.head = _Head(1024, 0, width) if published else _Head(MobileNet.channels[2], MobileNet.channels[1], width)
        self.transformer = Transformer(width, self.config.key_width)
        self.initialiser, self.optimiser = FilterInitialiser(width), FilterOptimiser()
        self.box_head = IouNet() if published else BoxHead(MobileNet.channels, MobileNet.strides)

    def levels(self, image: Tensor) -> list[Tensor]:
        """image: [B, side, side, 3] RGB uint8. Maps of [B, rows, columns, C], the finest first."""
        return [level.permute(0, 2, 3, 1) for level in self.trunk(image)]

    def features(self, levels: Sequence[Tensor]) -> Tensor:
        """[B, cells, width]"""
        maps = self.head(*(level.permute(0, 3, 1, 2) for level in levels[-2:]))
        return normalise(maps.permute(0, 2, 3, 1).flatten(1, 2))

    def memorise(self, encoded: Tensor, centres: Tensor) -> Memory:
        """encoded: [B, n, cells, width]. centres: [B, n, 2], of the target in each template."""
        masks = gaussian(centres, math.isqrt(int(encoded.shape[2])), self.config.mask_sigma)
        return self.transformer.memorise(encoded, masks.flatten(2))

    def decode(self, features: Tensor, memory: Memory) -> Tensor:
        return self.transformer.decode(features, memory) if self.config.transformer else features

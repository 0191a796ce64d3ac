"""From camera pixels to the transformer's tokens and the mask head's feature pyramid."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from networks.dsddn.config import WIDTH
from networks.resnet import STAGE_CHANNELS, ResNet

PYRAMID_CHANNELS = (32, 96, 128)


class Features(NamedTuple):
    """All are [B, rows, columns, channels]."""

    fine: Tensor  # stride 4
    middle: Tensor  # stride 8
    coarse: Tensor  # stride 16
    tokens: Tensor  # stride 32: the only stage that enters the transformer


class Backbone(nn.Module):
    mean: Tensor
    scale: Tensor

    def __init__(self, depth: int) -> None:
        super().__init__()
        self.resnet = ResNet(depth)
        widths = zip(STAGE_CHANNELS, (*PYRAMID_CHANNELS, WIDTH), strict=True)
        self.projections = nn.ModuleList(nn.Conv2d(wide, narrow, 1) for wide, narrow in widths)
        self.register_buffer("mean", 255 * torch.tensor([0.485, 0.456, 0.406]), persistent=False)
        self.register_buffer("scale", 1 / 255 / torch.tensor([0.229, 0.224, 0.225]), persistent=False)

    def stages(self, image: Tensor) -> list[Tensor]:
        """image: [B, H, W, 3] RGB uint8. The cast comes first because TensorRT can do nothing else with uint8."""
        batch, height, width, _ = map(int, image.shape)
        # Whole rows at a time: ONNX Runtime is twenty times slower at broadcasting over an axis of three.
        mean, scale = (torch.stack([constant] * width).flatten() for constant in (self.mean, self.scale))
        rows = (image.float().flatten(2) - mean) * scale
        return self.resnet(rows.reshape(batch, height, width, 3).permute(0, 3, 1, 2).contiguous())

    def forward(self, image: Tensor) -> Features:
        pairs = zip(self.projections, self.stages(image), strict=True)
        return Features(*(project(stage).permute(0, 2, 3, 1) for project, stage in pairs))

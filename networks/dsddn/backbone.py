"""From camera pixels to the transformer's tokens and the mask head's feature pyramid."""

from typing import NamedTuple

from torch import Tensor, nn

from networks.dsddn.config import WIDTH
from networks.pixels import standardise
from networks.resnet import STAGE_CHANNELS, ResNet

PYRAMID_CHANNELS = (32, 96, 128)


class Features(NamedTuple):
    """All are [B, rows, columns, channels]."""

    fine: Tensor  # stride 4
    middle: Tensor  # stride 8
    coarse: Tensor  # stride 16
    tokens: Tensor  # stride 32: the only stage that enters the transformer


class Backbone(nn.Module):
    def __init__(self, depth: int) -> None:
        super().__init__()
        self.resnet = ResNet(depth)
        widths = zip(STAGE_CHANNELS, (*PYRAMID_CHANNELS, WIDTH), strict=True)
        self.projections = nn.ModuleList(nn.Conv2d(wide, narrow, 1) for wide, narrow in widths)

    def stages(self, image: Tensor) -> list[Tensor]:
        """image: [B, H, W, 3] RGB uint8."""
        return self.resnet(standardise(image).contiguous())

    def forward(self, image: Tensor) -> Features:
        pairs = zip(self.projections, self.stages(image), strict=True)
        return Features(*(project(stage).permute(0, 2, 3, 1) for project, stage in pairs))

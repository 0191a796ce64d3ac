"""A bottleneck ResNet with frozen batch norm that returns all four stages."""

import torchvision
from torch import Tensor, nn
from torchvision.ops import FrozenBatchNorm2d

STAGE_CHANNELS = (256, 512, 1024, 2048)
STAGE_STRIDES = (4, 8, 16, 32)


class ResNet(nn.Module):
    def __init__(self, depth: int) -> None:
        super().__init__()
        full = torchvision.models.get_model(f"resnet{depth}", norm_layer=FrozenBatchNorm2d)
        self.conv1, self.bn1, self.maxpool = full.conv1, full.bn1, full.maxpool
        self.layer1, self.layer2, self.layer3, self.layer4 = full.layer1, full.layer2, full.layer3, full.layer4
        for name, buffer in self.named_buffers():
            if name.endswith("bn3.weight"):  # frozen norms normalise nothing, so random blocks would overflow FP16
                buffer.fill_(0.2)

    def forward(self, image: Tensor) -> list[Tensor]:
        features = self.maxpool(self.bn1(self.conv1(image)).relu())
        stages = []
        for layer in (self.layer1, self.layer2, self.layer3, self.layer4):
            features = layer(features)
            stages.append(features)
        return stages

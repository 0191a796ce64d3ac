"""A bottleneck ResNet with frozen batch norm that returns each of its stages."""

import torchvision
from torch import Tensor, nn
from torchvision.ops import FrozenBatchNorm2d

from networks.hub import public_weights

STAGE_CHANNELS = (256, 512, 1024, 2048)
STAGE_STRIDES = (4, 8, 16, 32)


class ResNet(nn.Module):
    def __init__(self, depth: int, stages: int = 4) -> None:
        super().__init__()
        full = torchvision.models.get_model(f"resnet{depth}", norm_layer=FrozenBatchNorm2d)
        self.conv1, self.bn1, self.maxpool = full.conv1, full.bn1, full.maxpool
        self.repository = f"timm/resnet{depth}.a1_in1k"
        self.names = [f"layer{number + 1}" for number in range(stages)]
        for name in self.names:
            self.add_module(name, full.get_submodule(name))
        for name, buffer in self.named_buffers():
            if name.endswith("bn3.weight"):  # frozen norms normalise nothing, so random blocks would overflow FP16
                buffer.fill_(0.2)

    def load_public_weights(self) -> None:
        public = public_weights(self.repository)
        self.load_state_dict({key: public[key] for key in self.state_dict()})

    def forward(self, image: Tensor) -> list[Tensor]:
        features = self.maxpool(self.bn1(self.conv1(image)).relu())
        stages = []
        for name in self.names:
            features = self.get_submodule(name)(features)
            stages.append(features)
        return stages

"""The minimalistic MobileNetV3-Large to stride 16: only 3 x 3 kernels and ReLU, so all of it runs in INT8."""

import torch
from torch import Tensor, nn

from networks.hub import public_weights
from networks.pixels import standardise

_STAGES = ((16, (16,)), (24, (64, 72)), (40, (72, 120, 120)), (80, (240, 200, 184, 184)), (112, (480, 672)))
_HALVING_STAGES, _RETURNED_STAGES = (1, 2, 3), (1, 2, 4)
_NORM_EPSILON = 1e-3


class _Block(nn.Module):
    def __init__(self, inputs: int, hidden: int, outputs: int, stride: int) -> None:
        super().__init__()
        expansion = [nn.Conv2d(inputs, hidden, 1), nn.ReLU(inplace=True)] if hidden > inputs else []
        depthwise = nn.Conv2d(hidden, hidden, 3, stride, 1, groups=hidden)
        self.layers = nn.Sequential(*expansion, depthwise, nn.ReLU(inplace=True), nn.Conv2d(hidden, outputs, 1))
        self.skips = inputs == outputs

    def forward(self, features: Tensor) -> Tensor:
        return self.layers(features) + features if self.skips else self.layers(features)


class MobileNet(nn.Module):
    """Its batch norms are folded into the convolutions."""

    repository = "timm/tf_mobilenetv3_large_minimal_100.in1k"
    channels, strides = (24, 40, 112), (4, 8, 16)

    def __init__(self) -> None:
        super().__init__()
        self.stem = nn.Sequential(nn.Conv2d(3, 16, 3, 2, 1), nn.ReLU(inplace=True))
        self.stages, inputs = nn.ModuleList(), 16
        for stage, (outputs, expansions) in enumerate(_STAGES):
            blocks = nn.Sequential()
            for index, hidden in enumerate(expansions):
                blocks.append(_Block(inputs, hidden, outputs, 2 if index == 0 and stage in _HALVING_STAGES else 1))
                inputs = outputs
            self.stages.append(blocks)

    def load_public_weights(self) -> None:
        state = public_weights(self.repository)
        names = [
            ("conv_stem", "bn1"),
            ("blocks.0.0.conv_dw", "blocks.0.0.bn1"),
            ("blocks.0.0.conv_pw", "blocks.0.0.bn2"),
        ]
        names += [
            (f"blocks.{stage}.{index}.conv_{kind}", f"blocks.{stage}.{index}.bn{number}")
            for stage in range(1, len(_STAGES))
            for index in range(len(_STAGES[stage][1]))
            for number, kind in enumerate(("pw", "dw", "pwl"), 1)
        ]
        ours = [each for each in self.modules() if isinstance(each, nn.Conv2d)]
        incoming = torch.ones(3, dtype=torch.float64)
        for layer, (convolution, norm) in zip(ours, names, strict=True):
            # In double precision, so that every machine rounds to the same weights: calibrations are tied to them.
            mean, variance, gain, shift = (
                state[f"{norm}.{part}"].double() for part in ("running_mean", "running_var", "weight", "bias")
            )
            # A ReLU lets a channel's scale move on to the next layer. With all at one scale, one INT8 range fits all.
            hidden = layer.groups > 1 or (convolution.endswith("pw") and layer.out_channels > layer.in_channels)
            outgoing = (shift.relu() + 4 * gain.abs()).clamp(min=1e-3) if hidden else torch.ones_like(gain)
            scale = gain / (variance + _NORM_EPSILON).sqrt()
            weight = state[f"{convolution}.weight"] * (scale / outgoing)[:, None, None, None]
            weight *= incoming[:, None, None, None] if layer.groups > 1 else incoming[:, None, None]
            layer.load_state_dict({"weight": weight, "bias": (shift - mean * scale) / outgoing})
            incoming = outgoing

    def forward(self, image: Tensor) -> list[Tensor]:
        features, levels = self.stem(standardise(image, (0.5,) * 3, (0.5,) * 3)), []
        for number, stage in enumerate(self.stages):
            features = stage(features)
            if number in _RETURNED_STAGES:
                levels.append(features)
        return levels

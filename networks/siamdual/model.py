"""Two VGG-16 branches, each of which matches a template against a search crop."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from networks.box_head import BoxHead
from networks.hub import public_weights
from networks.pixels import standardise
from networks.siamdual.attention import DualAttention
from networks.siamdual.config import PRESETS

_WIDTHS = (3, 64, 64, 128, 128, 256, 256, 256, 512, 512, 512, 512, 512, 512)
_POOL_BEFORE = (2, 4, 7, 10)
_BOX_LEVEL = 4  # the box head reads the input of this convolution, and the trunk's last map


def _layer(number: int, inputs: int, outputs: int, rectified: bool = True) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, 3, padding=1)
    nn.init.xavier_uniform_(convolution.weight, nn.init.calculate_gain("relu"))
    return nn.Sequential(
        nn.MaxPool2d(2) if number in _POOL_BEFORE else nn.Identity(),
        convolution,
        nn.ReLU(inplace=True) if rectified else nn.Identity(),
    )


class Vgg(nn.Module):
    repository = "timm/vgg16.tv_in1k"

    def __init__(self, depth: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(_layer(number, _WIDTHS[number], _WIDTHS[number + 1]) for number in range(depth))

    def load_public_weights(self) -> None:
        public = public_weights(self.repository)
        for number, layer in enumerate(self.layers):
            index = 2 * number + sum(number >= each for each in _POOL_BEFORE)
            layer.load_state_dict({f"1.{part}": public[f"features.{index}.{part}"] for part in ("weight", "bias")})

    def forward(self, image: Tensor) -> list[Tensor]:
        """The input, and then each layer's output."""
        maps = [standardise(image)]
        for layer in self.layers:
            maps.append(layer(maps[-1]))
        return maps


def _centred(maps: Tensor) -> Tensor:
    """Less each channel's mean, at unit variance. Raw ReLU maps correlate best with whatever is brightest."""
    maps = maps - maps.mean((2, 3), keepdim=True)
    norm = torch.linalg.vector_norm(maps, dim=(1, 2, 3), keepdim=True)
    return maps * (math.sqrt(math.prod(map(int, maps.shape[1:]))) / (norm + 1))


class Response(nn.Module):
    """The cosine between a template and each place of a search map, as a logit."""

    def __init__(self) -> None:
        super().__init__()
        self.gain, self.bias = nn.Parameter(torch.tensor([10.0])), nn.Parameter(torch.tensor([-3.0]))

    def forward(self, search: Tensor, templates: Tensor) -> Tensor:
        """search: [B, side, side, C]. templates: [B, K, side, side, C]. Returns [B, K, places, places]."""
        batch, count, small, _, _ = map(int, templates.shape)
        large, search = int(search.shape[1]), search.flatten(1, 2) / small
        templates = templates / torch.linalg.vector_norm(templates, dim=(2, 3, 4), keepdim=True).clamp(min=1e-2)
        # One product of every cell with every tap, and then a sum of the pairs that each place lines up.
        grid = torch.arange(large**2, device=search.device).reshape(large, large)
        places = large - small + 1
        cells = grid[:places, :places].reshape(-1, 1) + grid[:small, :small].reshape(1, -1)
        pairs = cells + large**2 * torch.arange(small**2, device=search.device)
        products = (templates.flatten(1, 3) @ search.transpose(1, 2)).reshape(batch, count, -1)
        energy = torch.linalg.vector_norm(torch.linalg.vector_norm(search, dim=2)[:, None, cells], dim=3)
        cosine = products[:, :, pairs].sum(-1) / energy.clamp(min=1e-2)
        return (self.gain * cosine + self.bias).reshape(batch, count, places, places)


class SiamDual(nn.Module):
    def __init__(self, preset: str) -> None:
        super().__init__()
        self.preset, self.config = preset, (config := PRESETS[preset])
        self.stride = 2 ** sum(config.depth > each for each in _POOL_BEFORE)
        self.trunk = Vgg(config.depth)  # frozen: the semantic branch, whose lower layers may serve the other too
        self.appearance, inputs = nn.Sequential(), _WIDTHS[config.shared]
        for number in range(config.shared, config.depth):
            outputs = config.appearance_width or _WIDTHS[number + 1]
            self.appearance.append(_layer(number, inputs, outputs, rectified=number < config.depth - 1))
            inputs = outputs
        self.attention = DualAttention(_WIDTHS[config.depth], config.key_stride)
        self.responses = nn.ModuleList([Response(), Response()])
        box_channels = (_WIDTHS[_BOX_LEVEL], _WIDTHS[config.depth])
        self.box_head = BoxHead(box_channels, (2, self.stride)) if config.box_head else None

    def levels(self, maps: Sequence[Tensor]) -> list[Tensor]:
        """What the box head reads of the trunk's maps."""
        return [maps[_BOX_LEVEL].permute(0, 2, 3, 1), maps[-1].permute(0, 2, 3, 1)]

    def branches(self, maps: Sequence[Tensor]) -> list[Tensor]:
        """The appearance and the semantic map, each [B, side, side, C]."""
        appearance, semantic = _centred(self.appearance(maps[self.config.shared])), _centred(maps[-1])
        semantic = self.attention(semantic) if self.config.attention else semantic
        return [appearance.permute(0, 2, 3, 1), semantic.permute(0, 2, 3, 1)]

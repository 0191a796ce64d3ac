"""Each box tracker's objective, with its recipe. A `paper` preset has its paper's."""

import math
from typing import cast

import torch
from numpy.random import Generator
from torch import Tensor, nn

from networks.mobilenet import MobileNet
from networks.siamdual.model import SiamDual
from networks.trdimp.model import TrDiMP
from training.box.filter_losses import filter_losses
from training.box.head_losses import head_losses
from training.box.response_losses import response_losses
from training.box.views import Framing, ViewSampler
from training.recipe import Batch, Objective, Rates, Recipe

BOX_HEAD_CROP = 160  # the edge box head reads only the target's surroundings, so a smaller crop teaches it as well
FROZEN_STAGES, TRUNK_RATE = 2, 3e-3
_CACHE_FRIENDLY = 8  # crops at a time through the trunk; a CPU is slower on more


def _fifth_every_15_of_50(progress: float) -> float:
    return 0.2 ** int(progress * 50 / 15)


def _down_a_thousandfold(progress: float) -> float:
    return 1e-3**progress


class TrDiMPPaper(Objective):
    """Three training and three test frames. The box head pairs them off."""

    recipe = Recipe(62_500, batch=10, passes=4, weight_decay=0, schedule=_fifth_every_15_of_50, clip=math.inf)

    def __init__(self, network: TrDiMP, sampler: ViewSampler) -> None:
        super().__init__()
        self.network, self._sampler = network, sampler

    def draw(self, rng: Generator, size: int) -> Batch:
        config = self.network.config
        crops, boxes = self._sampler.draw(rng, size, 6, Framing(config.crop, config.target, 0.28 * config.crop, 0.25))
        return {"crops": crops, "boxes": boxes}

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        network, boxes = self.network, batch["boxes"]
        levels = network.levels(batch["crops"].flatten(0, 1))
        terms = filter_losses(network, network.features(levels).unflatten(0, boxes.shape[:2]), boxes)
        return terms | head_losses(network.box_head, levels, boxes.flatten(0, 1), network.config.target)

    def rates(self) -> Rates:
        network = self.network
        return [
            ([network.transformer, network.box_head], 1e-3),
            ([network.optimiser], 5e-4),
            ([network.head, network.initialiser], 5e-5),
            ([network.trunk.get_submodule("layer3")], 2e-5),
        ]


class TrDiMPEdge(Objective):
    """The filter and the box head share only the trunk. With that frozen, either part can be trained alone."""

    recipe = Recipe(3000, batch=8)

    def __init__(self, network: TrDiMP, sampler: ViewSampler, part: str) -> None:
        super().__init__()
        self.network, self._sampler = network, sampler
        self._parts = ("filter", "box", "trunk") if part == "all" else (part,)

    def draw(self, rng: Generator, size: int) -> Batch:
        config, batch = self.network.config, {}
        if "filter" in self._parts:
            framing = Framing(config.crop, config.target, 60, 0.16, video_share=0.5, rough=True)
            batch["crops"], batch["boxes"] = self._sampler.draw(rng, size, 4, framing)
        if "box" in self._parts:
            framing = Framing(BOX_HEAD_CROP, config.target, 30, 0.25)
            batch["pairs"], batch["pair_boxes"] = self._sampler.draw(rng, 2 * size, 2, framing)
        return batch

    def _levels(self, crops: Tensor) -> list[Tensor]:
        chunks = map(self.network.levels, crops.flatten(0, 1).split(_CACHE_FRIENDLY))
        return [torch.cat(level) for level in zip(*chunks, strict=True)]

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        network = self.network
        terms: dict[str, Tensor] = {}
        if "filter" in self._parts:
            features = network.features(self._levels(batch["crops"])).unflatten(0, batch["boxes"].shape[:2])
            terms |= filter_losses(network, features, batch["boxes"])
        if "box" in self._parts:
            boxes = batch["pair_boxes"].flatten(0, 1)
            terms |= head_losses(network.box_head, self._levels(batch["pairs"]), boxes, network.config.target)
        return terms

    def rates(self) -> Rates:
        network = self.network
        rates: dict[str, Rates] = {
            "filter": [
                ([network.head], 1e-3),
                ([network.transformer], 2e-3),
                ([network.initialiser], 3e-4),
                ([network.optimiser], 5e-3),
            ],
            "box": [([network.box_head], 2.5e-3)],
            # With the norms folded in, the weights' sizes differ widely from layer to layer.
            "trunk": [
                ([layer], TRUNK_RATE * float(layer.weight.detach().square().mean().sqrt()))
                for layer in cast(MobileNet, network.trunk).stages[FROZEN_STAGES:].modules()
                if isinstance(layer, nn.Conv2d)
            ],
        }
        return [each for part in self._parts for each in rates[part]]


class SiamDualObjective(Objective):
    """The branches share no trained weight and no loss, so training both at once is training each by itself."""

    def __init__(self, network: SiamDual, sampler: ViewSampler) -> None:
        super().__init__()
        self.network, self._sampler = network, sampler
        self._published = network.preset == "paper"
        steps = math.ceil(50 * len(sampler) / 16)  # 50 epochs of one pair from each sequence
        paper = Recipe(steps, batch=16, optimiser="sgd", weight_decay=5e-4, schedule=_down_a_thousandfold)
        self.recipe = paper if self._published else Recipe(1000, batch=6)

    def draw(self, rng: Generator, size: int) -> Batch:
        config = self.network.config
        framing = Framing(config.crop, config.target, 0.28 * (config.crop - config.template), 0.17)
        crops, boxes = self._sampler.draw(rng, size, 2, framing)
        return {"crops": crops.flatten(0, 1), "boxes": boxes.flatten(0, 1)}

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        network, boxes = self.network, batch["boxes"]
        maps = network.trunk(batch["crops"])
        terms = response_losses(network, network.branches(maps), boxes)
        if network.box_head:
            terms |= head_losses(network.box_head, network.levels(maps), boxes, network.config.target, guesses=3)
        return terms

    def rates(self) -> Rates:
        network = self.network
        if self._published:
            return [([network.appearance, network.attention, network.responses], 1e-2)]
        return [
            ([network.box_head, network.attention], 3e-3),
            ([network.appearance], 1e-3),
            ([network.responses], 2e-2),
        ]

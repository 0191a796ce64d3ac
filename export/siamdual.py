"""The dual-branch Siamese tracker cut into fixed-shape graphs."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from calibration.placement import Int8Plan
from export.box_stages import CLASSES, head_graphs, load_weights, name_levels
from export.exportable import Exportable, Graph
from networks.box_loading import shipped_weights
from networks.siamdual.model import SiamDual
from runtime.box.siamdual import BRANCHES
from runtime.bundle import ModelSpec

BACKBONE_INT8 = Int8Plan(("Conv", "Relu", "MaxPool"), r"(layers|appearance)\.\d+", 0.25)


class _Stage(nn.Module):
    def __init__(self, network: SiamDual) -> None:
        super().__init__()
        self.network = network


class _Backbone(_Stage):
    def forward(self, image: Tensor) -> dict[str, Tensor]:
        network, maps = self.network, self.network.trunk(image)
        outputs = name_levels(network.levels(maps)) if network.box_head else {}
        side = network.config.template // network.stride
        for name, branch in zip(BRANCHES, network.branches(maps), strict=True):
            start = (int(branch.shape[1]) - side) // 2
            outputs |= {name: branch, f"{name}_template": branch[0, start : start + side, start : start + side]}
        return outputs


class _Locate(_Stage):
    def forward(
        self, appearance: Tensor, semantic: Tensor, appearance_template: Tensor, semantic_template: Tensor
    ) -> dict[str, Tensor]:
        first, second = self.network.responses
        logits = [first(appearance, appearance_template[None]), second(semantic, semantic_template[None])]
        return {"responses": torch.cat(logits).sigmoid()}  # probabilities: the branches' common scale


def load(
    preset: str | None, checkpoint: Path | None, classes: Sequence[str] | None, size: tuple[int, int] | None
) -> Exportable:
    loaded = load_weights("siamdual", preset, checkpoint, classes, size)
    network = loaded.network
    assert isinstance(network, SiamDual)
    settings = {
        **dict.fromkeys(("width", "height"), network.config.crop),
        "target": network.config.target,
        "stride": network.stride,
        "box_levels": 2 if network.box_head else 0,
    }
    graphs = {"backbone": Graph(_Backbone(network), BACKBONE_INT8), "locate": Graph(_Locate(network))}
    graphs |= head_graphs(network.box_head) if network.box_head else {}
    spec, calibration = (
        ModelSpec("siamdual", CLASSES, settings),
        shipped_weights("siamdual").with_suffix(".calibration.json"),
    )
    return Exportable(spec, network.preset, graphs, loaded.credits, [network.trunk, network.appearance], calibration)

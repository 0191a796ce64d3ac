"""TrDiMP and TrSiam cut into fixed-shape graphs, at the points where their pipeline must decide or remember."""

from collections.abc import Sequence
from pathlib import Path

from torch import Tensor, nn

from calibration.placement import Int8Plan
from export.box_stages import CLASSES, head_graphs, load_weights, name_levels
from export.exportable import Exportable, Graph
from networks.box_loading import shipped_weights
from networks.trdimp.config import STRIDE
from networks.trdimp.filter import correlate
from networks.trdimp.model import TrDiMP
from networks.trdimp.transformer import Memory
from runtime.bundle import ModelSpec

# The trunk's blocks, its stem, and the head's convolutions.
BACKBONE_INT8 = Int8Plan(
    ("Conv", "Add", "Relu", "MaxPool"), r"(stages|layer)\.?\d\.\d+|stem|trunk/(?!stages|layer|stem)|head", 0.17
)


class _Stage(nn.Module):
    def __init__(self, network: TrDiMP) -> None:
        super().__init__()
        self.network = network


class _Backbone(_Stage):
    def forward(self, image: Tensor) -> dict[str, Tensor]:
        levels = self.network.levels(image)
        return name_levels(levels) | {"features": self.network.features(levels)[0]}


class _Encode(_Stage):
    def forward(self, templates: Tensor, centres: Tensor) -> dict[str, Tensor]:
        encoded = self.network.transformer.encode(templates[None])
        memory = self.network.memorise(encoded, centres[None])
        return {"keys": memory.keys[0], "values": memory.values[0]}


class _Locate(_Stage):
    def forward(self, features: Tensor, keys: Tensor, values: Tensor, weights: Tensor) -> dict[str, Tensor]:
        decoded = self.network.decode(features[None, None], Memory(keys, values))
        return {"decoded": decoded.flatten(0, 2), "scores": correlate(decoded, weights[None]).flatten(0, 2)}


class _Initialise(_Stage):
    def forward(self, decoded: Tensor, box: Tensor) -> dict[str, Tensor]:
        return {"filter": self.network.initialiser(decoded[None, None], box[None, None])[0]}


class _Optimise(_Stage):
    def forward(self, weights: Tensor, samples: Tensor, centres: Tensor, importance: Tensor) -> dict[str, Tensor]:
        optimiser = self.network.optimiser
        objective = optimiser.objective(centres[None], importance[None], self.network.config.crop // STRIDE)
        return {"filter": optimiser(weights[None], samples[None], objective)[0]}


def describe(model: str, network: TrDiMP, credits: dict[str, list[str]]) -> Exportable:
    config = network.config
    settings = {
        **dict.fromkeys(("width", "height"), config.crop),
        **{name: getattr(config, name) for name in ("target", "memory", "samples", "views")},
        "channels": config.width,
        "box_levels": 2 if config.published else 3,
    }
    graphs = {
        "backbone": Graph(_Backbone(network), BACKBONE_INT8),
        "encode": Graph(_Encode(network), coordinates=("centres",)),
        "locate": Graph(_Locate(network)),
        "initialise": Graph(_Initialise(network), coordinates=("box",)),
        **head_graphs(network.box_head),
    }
    if model == "trdimp":  # the step's length is a ratio of sums of squares that FP16 would flush to zero
        graphs["optimise"] = Graph(_Optimise(network), half=False)
    quantized = [network.trunk, network.head]
    calibration = shipped_weights(model).with_suffix(".calibration.json")
    return Exportable(ModelSpec(model, CLASSES, settings), network.preset, graphs, credits, quantized, calibration)


def load(
    model: str, preset: str | None, checkpoint: Path | None, classes: Sequence[str] | None, size: tuple[int, int] | None
) -> Exportable:
    loaded = load_weights(model, preset, checkpoint, classes, size)
    assert isinstance(loaded.network, TrDiMP)
    return describe(model, loaded.network, loaded.credits)

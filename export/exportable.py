"""What the exporter needs to know about a model."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from torch import Tensor, nn

from calibration.placement import Int8Plan
from runtime.bundle import ModelSpec


@dataclass(frozen=True)
class Graph:
    """A stateless module. Its inputs are `forward`'s parameters; it returns a dict of named outputs."""

    module: nn.Module
    int8: Int8Plan | None = None
    on_host: bool = False  # always runs on the CPU in FP32, so that a reused frame never touches a GPU
    coordinates: tuple[str, ...] = ()  # inputs and outputs that hold positions, which FP16 would blur
    half: bool = True  # False keeps it in FP32 in every TensorRT variant


@dataclass(frozen=True)
class Exportable:
    spec: ModelSpec
    preset: str
    graphs: dict[str, Graph]
    credits: dict[str, list[str]]  # each weight file to its training data and terms; empty if the weights are random
    quantized_parts: Sequence[nn.Module]  # the weights that activation ranges depend on
    shipped_calibration: Path

    def weights_digest(self) -> str:
        digest = hashlib.sha256()
        for part in self.quantized_parts:
            for tensor in part.state_dict().values():
                digest.update(tensor.contiguous().numpy().data)
        return digest.hexdigest()


def unbatched(features: Tensor) -> Tensor:
    """[1, rows, columns, C] as a graph's output. With four axes, OpenVINO would shuffle it twice on its way out."""
    return features.flatten(0, 1)

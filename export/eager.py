"""PyTorch eager as one more backend: the reference for every parity check, and the baseline for speed."""

from collections.abc import Mapping

import numpy as np
import torch

from export.exportable import Graph
from runtime.backends.protocol import HostTensors


class EagerBackend(HostTensors):
    def __init__(self, graphs: Mapping[str, Graph]) -> None:
        self._graphs = graphs

    @torch.inference_mode()
    def run(self, graph: str, inputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        outputs = self._graphs[graph].module(**{name: torch.from_numpy(array) for name, array in inputs.items()})
        return {name: tensor.contiguous().numpy() for name, tensor in outputs.items()}

    def close(self) -> None:
        pass

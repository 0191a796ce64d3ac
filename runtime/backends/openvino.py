"""The CPU's graphs through OpenVINO. What INT8 leaves in float runs in bfloat16, if the CPU has it."""

import importlib
import platform
import sys
from collections.abc import Collection, Mapping
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from runtime.backends.protocol import HostTensors
from runtime.errors import BackendError
from runtime.hardware import usable_cores

BFLOAT_ERROR = 0.06  # what a self-check allows on top of a graph's own tolerance
_CONVERTER = "openvino.tools.ovc"


def is_installed() -> bool:
    return find_spec("openvino") is not None


def is_preferred() -> bool:
    return platform.machine() in ("x86_64", "AMD64") and is_installed()


@cache
def _import_openvino() -> Any:
    # The package imports its model converter if it can, and that sends usage statistics over the network.
    blocked = sys.modules.setdefault(_CONVERTER, None) is None  # type: ignore[arg-type]
    try:
        return importlib.import_module("openvino")
    finally:
        if blocked:
            del sys.modules[_CONVERTER]


@cache
def _core() -> Any:
    return _import_openvino().Core()


class OpenVinoBackend(HostTensors):
    def __init__(self, graphs: Mapping[str, Path], reduced: Collection[str], threads: int | None = None) -> None:
        """`reduced` names the graphs that may run in bfloat16."""
        self._requests, self._inputs, self._outputs = {}, {}, {}
        self._bound: dict[str, dict[str, np.ndarray]] = {graph: {} for graph in graphs}
        for graph, path in graphs.items():
            try:
                bfloat = graph in reduced and "BF16" in _core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
                settings = {
                    "INFERENCE_PRECISION_HINT": "bf16" if bfloat else "f32",
                    "INFERENCE_NUM_THREADS": threads or usable_cores(),
                    "ENABLE_CPU_PINNING": False,  # it would pin the app's calling thread too
                }
                model = _core().compile_model(_core().read_model(path.read_bytes()), "CPU", settings)
            except (ImportError, RuntimeError) as error:
                raise BackendError(
                    f'OpenVINO cannot load graph {graph!r}: {error}. Use backend="onnxruntime".'
                ) from error
            self._requests[graph] = request = model.create_infer_request()
            # A port also goes by the names of the tensors that were merged into it.
            self._inputs[graph] = {name: index for index, port in enumerate(model.inputs) for name in port.names}
            arrays = zip(model.outputs, request.output_tensors, strict=True)
            self._outputs[graph] = {name: tensor.data for port, tensor in arrays for name in port.names}

    def run(self, graph: str, inputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        request, ports, bound = self._requests[graph], self._inputs[graph], self._bound[graph]
        for name, array in inputs.items():
            # Memory is shared, so a ring or another graph's output needs binding only once.
            if name in ports and bound.get(name) is not array:
                bound[name] = np.require(array, None, ["C", "W"])
                request.set_input_tensor(ports[name], _import_openvino().Tensor(bound[name], shared_memory=True))
        request.infer(share_outputs=True)
        return dict(self._outputs[graph])

    def fetch(self, tensor: np.ndarray) -> np.ndarray:
        return tensor.copy()

    def close(self) -> None:
        self._bound.clear()
        self._outputs.clear()
        self._requests.clear()

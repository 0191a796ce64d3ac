"""Graphs on the CPU, through ONNX Runtime."""

import os
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import onnxruntime

from runtime.backends.protocol import HostTensors
from runtime.errors import BackendError
from runtime.hardware import usable_cores


def _default_threads() -> int:
    """Zero leaves it to ONNX Runtime, which counts physical cores but ignores a process's CPU affinity."""
    return 0 if usable_cores() == os.cpu_count() else usable_cores()


def open_session(model: Path | bytes, threads: int | None = None) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads or _default_threads()
    options.log_severity_level = 3
    # Each graph has its own threads. Left spinning after a run, they take the cores from the next graph.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    slower_than_its_parts = ["SkipLayerNormFusion"]
    return onnxruntime.InferenceSession(
        model, options, ["CPUExecutionProvider"], disabled_optimizers=slower_than_its_parts
    )


class OnnxRuntimeBackend(HostTensors):
    def __init__(self, graphs: Mapping[str, Path | bytes], threads: int | None = None) -> None:
        self._sessions = {}
        for graph, model in graphs.items():
            try:
                self._sessions[graph] = open_session(model, threads)
            except Exception as error:  # ONNX Runtime's errors share no narrower base class
                raise BackendError(
                    f"ONNX Runtime {onnxruntime.__version__} cannot load graph {graph!r}: {error}. Use 1.23 or later."
                ) from error
        self._outputs = {graph: [each.name for each in ort.get_outputs()] for graph, ort in self._sessions.items()}

    def run(self, graph: str, inputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        return dict(zip(self._outputs[graph], self._sessions[graph].run(None, dict(inputs)), strict=True))

    def close(self) -> None:
        self._sessions.clear()

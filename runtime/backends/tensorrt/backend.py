"""The TensorRT backend. Tensors between graphs, and the temporal memory, never leave the GPU."""

import platform
from collections.abc import Mapping
from contextlib import ExitStack
from functools import cache
from types import ModuleType
from typing import Any

import numpy as np

from runtime.backends.onnx_runtime import OnnxRuntimeBackend
from runtime.backends.protocol import OneByOne
from runtime.backends.tensorrt.device import Device, DeviceTensor
from runtime.backends.tensorrt.engine_cache import EngineCache, EnginePolicy
from runtime.backends.tensorrt.libraries import import_plugins, import_tensorrt
from runtime.backends.tensorrt.runner import Runner
from runtime.bundle import Bundle, Variant
from runtime.errors import BackendError


@cache
def _logger(trt: ModuleType) -> Any:
    """TensorRT keeps the first logger of a process for good, so it must outlive every tracker."""
    return trt.Logger(trt.Logger.WARNING)


class TensorRTBackend(OneByOne):
    def __init__(self, bundle: Bundle, variant: Variant, policy: EnginePolicy, threads: int | None) -> None:
        trt = import_tensorrt()
        if variant.plugin:
            try:
                import_plugins("plugin").register()
            except (
                RuntimeError,
                TypeError,
                AttributeError,
            ) as error:  # bindings that differ from those it was written for
                raise BackendError(f"The plugin does not load in TensorRT {trt.__version__}: {error}") from error
        self._host = OnnxRuntimeBackend(
            {graph: bundle.file(variant.graphs[graph]) for graph in bundle.host_graphs}, threads
        )
        self._device = device = Device()
        self._runners: dict[str, Runner] = {}
        with ExitStack() as on_failure:
            on_failure.callback(self.close)
            with device.current():
                self._runtime = trt.Runtime(_logger(trt))
                device.on_close(delattr, self, "_runtime")  # after the engines
                identity = (
                    f"{trt.__name__} {trt.__version__} on {device.name} ({device.architecture}, {platform.machine()})"
                )
                engines = EngineCache(policy, identity)
                for graph, file in variant.graphs.items():
                    if graph not in bundle.host_graphs:
                        self._runners[graph] = Runner(graph, self._load(engines, bundle, file), trt, device)
            on_failure.pop_all()

    def _load(self, engines: EngineCache, bundle: Bundle, file: str) -> Any:
        plugin = file.endswith(".plugin.onnx")
        plan = engines.read(bundle, file, plugin)
        engine = None if plan is None else self._runtime.deserialize_cuda_engine(plan)
        if engine is None:  # absent, truncated, or stale in a way that only TensorRT can tell
            engine = self._runtime.deserialize_cuda_engine(engines.build(bundle, file, plugin))
        if engine is None:
            raise BackendError(f"TensorRT cannot load the engine that it just built of {file}. Its log above says why.")
        return engine

    def run(self, graph: str, inputs: Mapping[str, Any]) -> dict[str, Any]:
        if graph not in self._runners:
            return self._host.run(graph, inputs)
        with self._device.current():
            return self._runners[graph].run(inputs)

    def fetch(self, tensor: DeviceTensor | np.ndarray) -> np.ndarray:
        if isinstance(tensor, np.ndarray):
            return tensor
        with self._device.current():
            return self._device.download(tensor)

    def ring(self, like: DeviceTensor, slots: int) -> DeviceTensor:
        with self._device.current():
            ring = self._device.allocate((slots, *like.shape), like.dtype, pinned=False)
            self._device.fill(ring, 0)
        return ring

    def store(self, ring: DeviceTensor, slot: int, tensor: DeviceTensor) -> None:
        with self._device.current():
            self._device.copy(ring.address + slot * tensor.nbytes, tensor)

    def close(self) -> None:
        self._host.close()
        self._device.on_close(self._device.synchronize)  # first, so that nothing is freed while it is in use
        self._device.close()

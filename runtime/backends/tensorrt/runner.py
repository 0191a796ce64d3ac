"""One engine with its buffers, replayed as a CUDA graph where that can be captured."""

import logging
from collections.abc import Mapping
from types import ModuleType
from typing import Any

import numpy as np

from runtime.backends.tensorrt.device import Device, DeviceTensor
from runtime.errors import BackendError

logger = logging.getLogger("edgetrack")
_NAN_BYTE = 0xFF


class Runner:
    def __init__(self, graph: str, engine: Any, trt: ModuleType, device: Device) -> None:
        self._graph, self._engine, self._device = graph, engine, device
        self._context = engine.create_execution_context()
        if self._context is None:
            raise BackendError(f"TensorRT could not make a context for graph {graph!r}. The GPU may be out of memory.")
        self._inputs: dict[str, DeviceTensor] = {}
        self._outputs: dict[str, DeviceTensor] = {}
        for name in map(engine.get_tensor_name, range(engine.num_io_tensors)):
            side = self._inputs if engine.get_tensor_mode(name) == trt.TensorIOMode.INPUT else self._outputs
            dtype = np.dtype(trt.nptype(engine.get_tensor_dtype(name)))
            side[name] = device.allocate(tuple(engine.get_tensor_shape(name)), dtype, pinned=True)
        self._bound: dict[str, int] = {}
        self._replay: Any = None
        self._can_capture = True
        self._uploaded_at = -1
        device.on_close(self._release)

    def run(self, inputs: Mapping[str, DeviceTensor | np.ndarray]) -> dict[str, DeviceTensor]:
        if self._uploaded_at == self._device.synchronizations:
            self._device.synchronize()  # the last upload may not have left the pinned buffers yet
        addresses = {name: tensor.address for name, tensor in self._outputs.items()}
        for name, own in self._inputs.items():
            given = inputs[name]
            if given.shape != own.shape or given.dtype != own.dtype:
                raise BackendError(
                    f"Graph {self._graph!r} takes {name} as {own.dtype} {own.shape}, not {given.dtype} {given.shape}. "
                    "Export the bundle anew."
                )
            if isinstance(given, np.ndarray):
                self._device.upload(own, given)
                self._uploaded_at = self._device.synchronizations
                addresses[name] = own.address
            elif self._bound.get(name, given.address) == given.address:
                addresses[name] = given.address
            else:  # each target has its own rings, and a copy costs far less than a new capture for each
                self._device.copy(own.address, given)
                addresses[name] = own.address
        if addresses != self._bound:
            self._bind(addresses)
        if self._replay is None:
            self._enqueue()
        else:
            self._device.call("cuGraphLaunch", self._replay, self._device.stream)
        return dict(self._outputs)

    def _enqueue(self) -> None:
        if not self._context.execute_async_v3(int(self._device.stream)):
            raise BackendError(f"TensorRT failed to run graph {self._graph!r}. Its log above gives the cause.")

    def _bind(self, addresses: dict[str, int]) -> None:
        """A CUDA graph holds fixed addresses, so new ones need a new capture. In a steady stream they never change."""
        self._bound = {}
        self._drop_replay()
        for name, address in addresses.items():
            if not self._context.set_tensor_address(name, address):
                raise BackendError(f"TensorRT refused the buffer for {name} of graph {self._graph!r}.")
        if self._can_capture:
            self._enqueue()  # TensorRT finishes setting itself up on the first run, which must not be captured
            self._device.synchronize()
            try:
                self._capture()
            except BackendError as error:
                self._can_capture = False
                logger.warning("Graph %r runs without a CUDA graph, which is a little slower: %s", self._graph, error)
            # Otherwise the first run's results would hide a replay that computes nothing.
            for tensor in self._outputs.values():
                self._device.fill(tensor, _NAN_BYTE)
        self._bound = addresses

    def _capture(self) -> None:
        device = self._device
        # Thread-local, so that the app's other threads stay free to use CUDA meanwhile.
        mode = device.driver.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_THREAD_LOCAL
        device.call("cuStreamBeginCapture", device.stream, mode)
        try:
            enqueued = self._context.execute_async_v3(int(device.stream))
        finally:
            captured = device.call("cuStreamEndCapture", device.stream)
        try:
            if not enqueued:
                raise BackendError("TensorRT cannot run it under capture.")
            self._replay = device.call("cuGraphInstantiate", captured, 0)
        finally:
            device.call("cuGraphDestroy", captured)

    def _drop_replay(self) -> None:
        replay, self._replay = self._replay, None
        if replay is not None:
            self._device.call("cuGraphExecDestroy", replay)

    def _release(self) -> None:
        self._context = None  # before its engine
        self._engine = None
        self._drop_replay()

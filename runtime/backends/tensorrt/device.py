"""One tracker's hold on the GPU: the context, a stream, and memory that is freed together."""

import ctypes
import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from runtime.backends.tensorrt.libraries import import_plugins
from runtime.errors import BackendError


@dataclass(frozen=True)
class DeviceTensor:
    address: int
    shape: tuple[int, ...]
    dtype: np.dtype
    pinned: np.ndarray | None = None  # its way to or from the host

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


class Device:
    """Uses the primary context, as PyTorch does. Every call but `close` must be made inside `current()`."""

    def __init__(self) -> None:
        self._calls = import_plugins("cuda_calls")
        self.driver = self._calls.driver
        self._owned = ExitStack()
        with self._reported():
            self._device = self._calls.first_device()
            self.architecture: str = self._calls.architecture(self._device)
        self.name: str = self.call("cuDeviceGetName", 256, self._device).split(b"\0")[0].decode()
        self._context = self.call("cuDevicePrimaryCtxRetain", self._device)
        self.synchronizations = 0
        with ExitStack() as on_failure:
            on_failure.callback(self.close)
            with self.current():
                # Non-blocking, so that it neither waits for nor holds up the app's work on the default stream.
                self.stream = self.call("cuStreamCreate", int(self.driver.CUstream_flags.CU_STREAM_NON_BLOCKING))
                self.on_close(self.call, "cuStreamDestroy", self.stream)
            on_failure.pop_all()

    @contextmanager
    def _reported(self) -> Iterator[None]:
        try:
            yield
        except RuntimeError as error:  # a failed call, or a driver library that cuda-bindings cannot load
            raise BackendError(f"CUDA: {error}. Run `edgetrack doctor`.") from error

    def call(self, function: str, *arguments: object) -> Any:
        with self._reported():
            return self._calls.call(getattr(self.driver, function), *arguments)

    @contextmanager
    def current(self) -> Iterator[None]:
        """Pushes the context on this thread and pops it after, which leaves the app's own context as it was."""
        self.call("cuCtxPushCurrent", self._context)
        try:
            yield
        finally:
            self.call("cuCtxPopCurrent")

    def on_close(self, release: Callable[..., object], *arguments: object) -> None:
        """Releases run newest first, and all of them even if one fails."""
        self._owned.callback(release, *arguments)

    def allocate(self, shape: tuple[int, ...], dtype: np.dtype, pinned: bool) -> DeviceTensor:
        size = math.prod(shape) * dtype.itemsize
        address = int(self.call("cuMemAlloc", size))
        self.on_close(self.call, "cuMemFree", address)
        if not pinned:
            return DeviceTensor(address, shape, dtype)
        host = int(self.call("cuMemAllocHost", size))
        self.on_close(self.call, "cuMemFreeHost", host)
        buffer = np.ctypeslib.as_array((ctypes.c_uint8 * size).from_address(host))
        return DeviceTensor(address, shape, dtype, buffer.view(dtype).reshape(shape))

    def fill(self, tensor: DeviceTensor, byte: int) -> None:
        self.call("cuMemsetD8Async", tensor.address, byte, tensor.nbytes, self.stream)

    def upload(self, tensor: DeviceTensor, array: np.ndarray) -> None:
        assert tensor.pinned is not None
        tensor.pinned[...] = array
        self.call("cuMemcpyHtoDAsync", tensor.address, tensor.pinned.ctypes.data, tensor.nbytes, self.stream)

    def copy(self, address: int, tensor: DeviceTensor) -> None:
        self.call("cuMemcpyDtoDAsync", address, tensor.address, tensor.nbytes, self.stream)

    def download(self, tensor: DeviceTensor) -> np.ndarray:
        assert tensor.pinned is not None
        self.call("cuMemcpyDtoHAsync", tensor.pinned.ctypes.data, tensor.address, tensor.nbytes, self.stream)
        self.synchronize()
        return tensor.pinned.copy()

    def synchronize(self) -> None:
        self.call("cuStreamSynchronize", self.stream)
        self.synchronizations += 1

    def close(self) -> None:
        try:
            with self.current():
                self._owned.close()
        finally:
            self.call("cuDevicePrimaryCtxRelease", self._device)

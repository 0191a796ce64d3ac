"""A strict stand-in for TensorRT's runtime. A plan names an ONNX file, which ONNX Runtime computes on fake GPU memory.

Its public names and parameters are checked against the real bindings in tests/plugins/test_plugin.py.
"""

import ctypes
import enum
import functools
from pathlib import Path

import numpy as np

from runtime.backends.onnx_runtime import open_session

__version__ = "10.3.0"


class _World:
    """What a test sets up and observes."""

    def __init__(self, cuda):
        self.cuda = cuda
        self.built = []
        self.wrong = lambda file: False  # whether that file's engine computes nonsense
        self.unbuildable = lambda file: False
        self.rejected_plans = set()
        self.can_capture = True
        self.registered = False


_world = None


class DataType(enum.Enum):
    FLOAT = "tensor(float)"
    INT32 = "tensor(int32)"
    UINT8 = "tensor(uint8)"


class TensorIOMode(enum.Enum):
    INPUT = 1
    OUTPUT = 2


def nptype(trt_type):
    return {DataType.FLOAT: np.float32, DataType.INT32: np.int32, DataType.UINT8: np.uint8}[trt_type]


class Logger:
    WARNING = 2

    def __init__(self, min_severity):
        assert min_severity == self.WARNING


@functools.cache
def _session(file):
    return open_session(Path(file.replace(".plugin.", ".")))  # the same arithmetic, in operators that a CPU has


class Runtime:
    def __init__(self, logger):
        assert isinstance(logger, Logger)

    def deserialize_cuda_engine(self, serialized_engine):
        assert _world.cuda.context_stack
        file = serialized_engine.decode().split("|")[0]
        if serialized_engine in _world.rejected_plans or (".plugin." in file and not _world.registered):
            return None
        return ICudaEngine(file)


class ICudaEngine:
    def __init__(self, file):
        self._file, self._session = file, _session(file)
        self._inputs = {each.name: each for each in self._session.get_inputs()}
        self._outputs = {each.name: each for each in self._session.get_outputs()}
        self._tensors = self._inputs | self._outputs

    @property
    def num_io_tensors(self):
        return len(self._tensors)

    def get_tensor_name(self, index):
        return list(self._tensors)[index]

    def get_tensor_mode(self, name):
        return TensorIOMode.INPUT if name in self._inputs else TensorIOMode.OUTPUT

    def get_tensor_dtype(self, name):
        return DataType(self._tensors[name].type)

    def get_tensor_shape(self, name):
        return self._tensors[name].shape

    def create_execution_context(self):
        assert _world.cuda.context_stack
        return IExecutionContext(self)


class IExecutionContext:
    def __init__(self, engine):
        self._engine, self._addresses, self._has_run = engine, {}, False

    def set_tensor_address(self, name, memory):
        assert type(memory) is int and name in self._engine._tensors
        self._addresses[name], self._has_run = memory, False
        return True

    def execute_async_v3(self, stream_handle):
        cuda, engine, addresses = _world.cuda, self._engine, dict(self._addresses)
        assert type(stream_handle) is int and cuda.context_stack and set(addresses) == set(engine._tensors)
        if cuda.capturing:
            assert self._has_run, "TensorRT must run once before it is captured"
            if not _world.can_capture:
                return False
        self._has_run = True

        def view(name):
            shape, dtype = engine.get_tensor_shape(name), np.dtype(nptype(engine.get_tensor_dtype(name)))
            size = int(np.prod(shape)) * dtype.itemsize
            cuda.check_range(cuda.device_memory, addresses[name], size)
            return np.ndarray(shape, dtype, (ctypes.c_char * size).from_address(addresses[name]))

        def work():
            results = engine._session.run(None, {name: view(name) for name in engine._inputs})
            for name, result in zip(engine._outputs, results, strict=True):
                view(name)[...] = -result if _world.wrong(engine._file) else result

        cuda.submit(stream_handle, work)
        return True

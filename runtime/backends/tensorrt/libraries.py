"""Finds the GPU, TensorRT and our plugin package, none of which a CPU install needs."""

import ctypes
import hashlib
import importlib
import importlib.util
import os
import sys
import threading
from pathlib import Path
from types import ModuleType

from runtime.errors import BackendError

ROOT = Path(__file__).resolve().parents[3]
OLDEST_TENSORRT = (10, 3)
_PRIVATE_NAME = "_edgetrack_plugins"
_loading = threading.Lock()


def uses_rtx() -> bool:
    """Polygraphy's own switch, so that the builder and the runtime always agree. TensorRT-RTX takes no plugins."""
    return os.environ.get("POLYGRAPHY_USE_TENSORRT_RTX", "0") != "0"


def tensorrt_name() -> str:
    return "tensorrt_rtx" if uses_rtx() else "tensorrt"


def gpu_present() -> bool:
    """Asks the driver directly, so that a missing Python package is reported and not taken for a missing GPU."""
    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    count = ctypes.c_int()
    return driver.cuInit(0) == 0 and driver.cuDeviceGetCount(ctypes.byref(count)) == 0 and count.value > 0


def absence() -> str | None:
    """Why this is no machine for TensorRT, or None if it is one."""
    if not gpu_present():
        return "no NVIDIA GPU was found"
    installed = tensorrt_name() in sys.modules or importlib.util.find_spec(tensorrt_name())
    return None if installed else "TensorRT is not installed"


def import_tensorrt() -> ModuleType:
    try:
        module = importlib.import_module(tensorrt_name())
    except (ImportError, OSError) as error:
        raise BackendError(f"TensorRT is installed but does not load ({error}). Run `edgetrack doctor`.") from error
    if not uses_rtx() and tuple(map(int, module.__version__.split(".")[:2])) < OLDEST_TENSORRT:
        raise BackendError(
            f'TensorRT {module.__version__} is too old. Install 10.3 or later, or use backend="onnxruntime".'
        )
    return module


def import_plugins(module: str) -> ModuleType:
    """A module of our `plugins` package, loaded by location: the app may have a package of that name itself."""
    with _loading:
        if _PRIVATE_NAME not in sys.modules:
            spec = importlib.util.spec_from_file_location(_PRIVATE_NAME, ROOT / "plugins/__init__.py")
            assert spec is not None
            sys.modules[_PRIVATE_NAME] = importlib.util.module_from_spec(spec)
    try:
        return importlib.import_module(f"{_PRIVATE_NAME}.{module}")
    except ImportError as error:
        raise BackendError(f"The GPU runtime needs cuda-bindings ({error}). Run `edgetrack doctor`.") from error


def plugin_digest() -> str:
    sources = (ROOT / "plugins" / name for name in ("deformable_attention.cu", "kernel.py", "plugin.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()

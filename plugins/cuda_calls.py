"""The one way that edgetrack calls CUDA, so that no status goes unchecked."""

from collections.abc import Callable
from typing import Any

from cuda.bindings import driver


class CudaError(RuntimeError):
    pass


def call(function: Callable[..., tuple[Any, ...]], *arguments: object) -> Any:
    """Calls a driver or NVRTC function. Returns its first result after the status, if it has one."""
    status, *results = function(*arguments)
    if int(status) != 0:
        raise CudaError(f"{function.__name__} failed with {status.name}")
    return results[0] if results else None


def first_device() -> Any:
    """The GPU that edgetrack uses. CUDA_VISIBLE_DEVICES chooses which one comes first."""
    call(driver.cuInit, 0)
    return call(driver.cuDeviceGet, 0)


def architecture(device: Any) -> str:
    """Such as "sm_87"."""
    attribute = driver.CUdevice_attribute
    parts = (
        attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
        attribute.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
    )
    return "sm_" + "".join(str(call(driver.cuDeviceGetAttribute, part, device)) for part in parts)

"""`edgetrack doctor`: versions, what a tracker will use here, and what to fix."""

import argparse
import importlib
from collections.abc import Iterator
from pathlib import Path

from runtime.backends import openvino
from runtime.backends.select import choose_variants
from runtime.backends.tensorrt import libraries
from runtime.backends.tensorrt.engine_cache import EnginePolicy
from runtime.bundle import Bundle
from runtime.errors import BackendError, EdgetrackError
from runtime.hardware import describe_hardware

_BASE = ("numpy", "cv2", "onnxruntime")
_GPU = {"cuda.bindings": "cuda-bindings", "polygraphy": "polygraphy"}  # import name to package


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bundle", type=Path, nargs="?", help="also check this bundle's files")


def _version(module: str) -> str | None:
    try:
        return str(getattr(importlib.import_module(module), "__version__", "installed"))
    except (ImportError, OSError):
        return None


def _gpu_faults(versions: dict[str, str | None], on_jetson: bool) -> Iterator[str]:
    if libraries.absence():
        how = "make the environment with --system-site-packages" if on_jetson else 'pip install ".[tensorrt]"'
        yield f"There is a GPU but no TensorRT, so trackers run on the CPU: {how}."
        return
    yield from (
        f"{package} is missing: pip install {package}" for module, package in _GPU.items() if not versions[module]
    )
    try:
        libraries.import_tensorrt()
        if versions["cuda.bindings"]:
            calls, kernel = libraries.import_plugins("cuda_calls"), libraries.import_plugins("kernel")
            kernel.compile_kernel(kernel.Problem(True, 1, 1, 1, 8, 1, (2, 2)), calls.architecture(calls.first_device()))
    except BackendError as error:
        yield str(error)
    except RuntimeError as error:
        yield f"The plugin's kernel does not compile ({error}). Install the NVRTC of your CUDA version."


def _report_bundle(path: Path) -> None:
    bundle = Bundle(path)
    for name in bundle.digests:
        bundle.file(name)
    variant = choose_variants(bundle, "auto", "auto")[0]
    print(f"{'bundle':16}{bundle.spec.model} ({bundle.preset}), intact; will run as {variant.name}")


def main(arguments: argparse.Namespace) -> None:
    hardware = describe_hardware()
    versions = {module: _version(module) for module in (*_BASE, libraries.tensorrt_name(), *_GPU)}
    for name, value in (hardware | versions).items():
        print(f"{name:16}{value or 'none'}")
    absence = libraries.absence()
    on_cpu = "openvino for INT8 and otherwise onnxruntime" if openvino.is_preferred() else "onnxruntime"
    choice = f"{on_cpu}, since {absence}" if absence else f"tensorrt, with engines in {EnginePolicy().folder}"
    print(f"{'backend':16}{choice}")

    if arguments.bundle:
        _report_bundle(arguments.bundle)
    faults: list[str] = []
    if hardware["gpu"]:
        faults += _gpu_faults(versions, hardware["jetson"] is not None)
    elif hardware["jetson"]:
        faults.append("This Jetson's GPU is out of reach. Join the `video` group; in Docker, add --runtime nvidia.")
    if faults:
        raise EdgetrackError("to fix:" + "".join(f"\n  - {fault}" for fault in faults))
    print("Nothing to fix.")

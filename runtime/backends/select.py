"""Picks one of a bundle's variants for this machine, opens it, and checks that it computes the right thing."""

import logging
from contextlib import ExitStack

from runtime.backends.onnx_runtime import OnnxRuntimeBackend
from runtime.backends.protocol import Backend
from runtime.backends.tensorrt import libraries
from runtime.backends.tensorrt.backend import TensorRTBackend
from runtime.backends.tensorrt.engine_cache import EnginePolicy
from runtime.bundle import Bundle, Variant
from runtime.errors import BackendError
from runtime.options import check_choice
from runtime.self_check import self_check

logger = logging.getLogger("edgetrack")
BACKENDS = ("auto", "tensorrt", "onnxruntime")
PRECISIONS = ("auto", "int8", "fp16", "fp32")  # fastest first


def choose_variants(bundle: Bundle, backend: str, precision: str) -> list[Variant]:
    """The variant to use and, after it, the plain-operator one to fall back on if the first needs the plugin."""
    check_choice("backend", backend, BACKENDS)
    check_choice("precision", precision, PRECISIONS)
    absence = None if backend == "onnxruntime" else libraries.absence()
    if absence and backend == "tensorrt":
        raise BackendError(
            f'TensorRT cannot run here: {absence}. Use backend="onnxruntime", or run `edgetrack doctor`.'
        )
    if backend == "auto":
        backend = "onnxruntime" if absence else "tensorrt"
        logger.info("Chose %s: %s.", backend, absence or "it is installed, and there is a GPU")
    held = [each for each in bundle.variants if each.backend == backend and not (each.plugin and libraries.uses_rtx())]
    for wanted in PRECISIONS if precision == "auto" else [precision]:
        if found := [each for each in held if each.precision == wanted]:
            return sorted(found, key=lambda each: not each.plugin)
    names = ", ".join(each.name for each in bundle.variants if not each.plugin)
    raise BackendError(
        f"{bundle.folder} has no graphs for {backend} at precision {precision}. It holds {names}. "
        "Name one of those, or export again: INT8 needs --int8, and FP16 is for TensorRT."
    )


def open_variant(bundle: Bundle, variant: Variant, threads: int | None, policy: EnginePolicy) -> Backend:
    backend: Backend
    if variant.backend == "tensorrt":
        backend = TensorRTBackend(bundle, variant, policy, threads)
    else:
        backend = OnnxRuntimeBackend({graph: bundle.file(name) for graph, name in variant.graphs.items()}, threads)
    with ExitStack() as on_failure:
        on_failure.callback(backend.close)
        self_check(backend, bundle, variant)
        on_failure.pop_all()
    return backend


def open_backend(
    bundle: Bundle, backend: str, precision: str, threads: int | None, policy: EnginePolicy
) -> tuple[Backend, Variant]:
    *preferred, last = choose_variants(bundle, backend, precision)
    for variant in preferred:
        try:
            return open_variant(bundle, variant, threads, policy), variant
        except BackendError as error:
            logger.warning("The plugin engine was refused, so the slower plain-operator one is used: %s", error)
    return open_variant(bundle, last, threads, policy), last

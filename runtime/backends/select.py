"""Picks one of a bundle's variants for this machine, opens it, and checks that it computes the right thing."""

import logging
from contextlib import ExitStack
from dataclasses import replace
from functools import partial

from runtime.backends import openvino
from runtime.backends.lanes import Lanes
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
BACKENDS = ("auto", "tensorrt", "openvino", "onnxruntime")
PRECISIONS = ("auto", "int8", "fp16", "fp32")  # fastest first


def _on_openvino(variant: Variant, bundle: Bundle) -> Variant:
    reduced = _bfloat_graphs(variant, bundle)
    allowed = {name: each + openvino.BFLOAT_ERROR * (name in reduced) for name, each in variant.tolerances.items()}
    return replace(variant, backend="openvino", tolerances=allowed)


def _bfloat_graphs(variant: Variant, bundle: Bundle) -> set[str]:
    return set(variant.graphs) - set(bundle.float_graphs) if variant.precision == "int8" else set()


def choose_variants(bundle: Bundle, backend: str, precision: str) -> list[Variant]:
    """The variant to use and, after it, any to fall back on: plain operators for the plugin, or ONNX Runtime."""
    check_choice("backend", backend, BACKENDS)
    check_choice("precision", precision, PRECISIONS)
    absence = libraries.absence() if backend in ("auto", "tensorrt") else None
    if absence and backend == "tensorrt":
        raise BackendError(
            f'TensorRT cannot run here: {absence}. Use backend="onnxruntime", or run `edgetrack doctor`.'
        )
    if backend == "openvino":
        if not openvino.is_installed():
            raise BackendError('OpenVINO is not installed. In edgetrack\'s folder, run: pip install ".[openvino]"')
        return [_on_openvino(_held(bundle, "onnxruntime", precision)[0], bundle)]
    if backend != "auto":
        return _held(bundle, backend, precision)
    chosen = _held(bundle, "onnxruntime" if absence else "tensorrt", precision)
    # It is faster only where it may use bfloat16, and it loads more slowly.
    if absence and chosen[0].precision == "int8" and openvino.is_preferred():
        chosen.insert(0, _on_openvino(chosen[0], bundle))
    logger.info("Chose %s: %s.", chosen[0].backend, absence or "it is installed, and there is a GPU")
    return chosen


def _held(bundle: Bundle, backend: str, precision: str) -> list[Variant]:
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
    elif variant.backend == "openvino":
        reduced = _bfloat_graphs(variant, bundle)
        backend = Lanes(partial(openvino.OpenVinoBackend, bundle.graph_files(variant), reduced), threads)
    else:
        backend = Lanes(partial(OnnxRuntimeBackend, bundle.graph_files(variant)), threads)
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
            logger.warning("%s was refused, so the slower %s is used: %s", variant.name, last.name, error)
    return open_variant(bundle, last, threads, policy), last

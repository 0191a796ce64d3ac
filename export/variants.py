"""Derives each backend's graphs from the FP32 ones, and writes every distinct graph once."""

from collections.abc import Mapping
from pathlib import Path

import onnx

from calibration.lint import lint_for_tensorrt
from calibration.placement import for_cpu, for_tensorrt
from calibration.ranges import Calibration
from export.exportable import Graph
from export.half import to_half
from export.plain_attention import has_plugin_node, to_plain_operators
from runtime.bundle import Variant

Models = Mapping[str, onnx.ModelProto]


def _write(folder: Path, models: Models, suffix: str) -> tuple[dict[str, str], dict[str, str]]:
    """The files of the graphs in plain operators, and of those that differ with the plugin."""
    plain, plugin = {}, {}
    for name, model in models.items():
        plain[name] = f"{name}.{suffix}.onnx"
        onnx.save(to_plain_operators(model), folder / plain[name])
        if has_plugin_node(model):
            plugin[name] = f"{name}.{suffix}.plugin.onnx"
            onnx.save(model, folder / plugin[name])
    return plain, plugin


def write_variants(
    folder: Path, graphs: Mapping[str, Graph], fp32: Models, calibration: Calibration | None, tensorrt: bool
) -> list[Variant]:
    """The variants' tolerances are left empty, to be measured."""
    cpu_int8, gpu_int8 = {}, {}
    for name, graph in graphs.items():
        if calibration and graph.int8:
            measured = calibration.graphs[name]
            nodes = graph.int8.nodes(fp32[name], measured.float_layers)
            cpu_int8[name] = to_plain_operators(for_cpu(fp32[name], nodes, measured.ranges, measured.means))
            # At batch 1 a GPU gains little from INT8 matrix products, so there only convolutions are quantized.
            if tensorrt and any(node.op_type == "Conv" for node in nodes):
                gpu_int8[name] = for_tensorrt(fp32[name], nodes, measured.ranges, measured.means)
                lint_for_tensorrt(gpu_int8[name], name)

    full, full_plugin = _write(folder, fp32, "fp32")
    variants = [Variant("onnxruntime", "fp32", False, full, {})]
    if calibration:
        variants.append(Variant("onnxruntime", "int8", False, full | _write(folder, cpu_int8, "cpu-int8")[0], {}))
    if not tensorrt:
        return variants
    halves = {name: to_half(fp32[name], graph.coordinates) for name, graph in graphs.items() if graph.half}
    half, half_plugin = _write(folder, halves, "fp16")
    precisions = {"fp32": (full, full_plugin), "fp16": (full | half, half_plugin)}
    if gpu_int8:
        precisions["int8"] = (full | half | _write(folder, gpu_int8, "tensorrt-int8")[0], half_plugin)
    for precision, (plain, plugin) in precisions.items():
        variants.append(Variant("tensorrt", precision, False, plain, {}))
        if plugin:
            variants.append(Variant("tensorrt", precision, True, plain | plugin, {}))
    return variants

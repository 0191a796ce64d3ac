"""Refuses Q/DQ placements that TensorRT rejects or, worse, builds while quietly running the layer in float."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import onnx
from onnx import NodeProto, numpy_helper

from runtime.errors import ExportError

_QUANTIZE, _DEQUANTIZE = "QuantizeLinear", "DequantizeLinear"


class _Graph:
    def __init__(self, model: onnx.ModelProto) -> None:
        self.constants = {each.name: each for each in model.graph.initializer}
        self.producer = {name: node for node in model.graph.node for name in node.output}
        self.readers: dict[str, list[NodeProto]] = defaultdict(list)
        for node in model.graph.node:
            for name in node.input:
                self.readers[name].append(node)

    def made_by(self, tensor: str, operator: str) -> NodeProto | None:
        node = self.producer.get(tensor)
        return node if node and node.op_type == operator else None

    def constant(self, node: NodeProto, index: int) -> np.ndarray | None:
        found = self.constants.get(node.input[index]) if index < len(node.input) else None
        return None if found is None else numpy_helper.to_array(found)

    def is_weight(self, node: NodeProto) -> bool:
        return (self.made_by(node.input[0], _QUANTIZE) or node).input[0] in self.constants


def _scale_faults(graph: _Graph, node: NodeProto) -> Iterator[str]:
    scale, zero_point = graph.constant(node, 1), graph.constant(node, 2)
    if scale is None or not (np.isfinite(scale) & (scale > 0)).all():
        yield "its scale is not a positive constant"
    elif scale.size > 1 and not graph.is_weight(node):
        yield "an activation has one scale per channel"
    if zero_point is None or zero_point.dtype != np.int8 or zero_point.any():
        yield "it is not symmetric int8"


def _convolution_faults(graph: _Graph, node: NodeProto) -> Iterator[str]:
    data, weight = (graph.made_by(name, _DEQUANTIZE) for name in node.input[:2])
    if weight is None:
        return  # meant to be float; its input may be quantized for another reader's sake
    if data is None:
        yield "its weights are quantized and its input is not"
    scale = graph.constant(weight, 1)
    if scale is not None and scale.size > 1 and next((each.i for each in weight.attribute if each.name == "axis"), 1):
        yield "its weight scales are not along the output channels"
    if len(node.input) > 2 and graph.made_by(node.input[2], _DEQUANTIZE):
        yield "its bias is quantized"
    for quantize in graph.readers[node.output[0]]:
        pairs = graph.readers[quantize.output[0]] if quantize.op_type == _QUANTIZE else []
        if any(reader.op_type == "Relu" for pair in pairs for reader in graph.readers[pair.output[0]]):
            yield "a Q/DQ pair parts it from its activation"


def _residual_faults(graph: _Graph, node: NodeProto) -> Iterator[str]:
    def int8_convolution(tensor: str) -> bool:
        convolution = graph.made_by(tensor, "Conv")
        return bool(convolution and graph.made_by(convolution.input[1], _DEQUANTIZE))

    def requantized_convolution(tensor: str) -> bool:
        pair = graph.made_by(tensor, _DEQUANTIZE)
        quantize = pair and graph.made_by(pair.input[0], _QUANTIZE)
        return bool(quantize and int8_convolution(quantize.input[0]))

    quantized = [bool(graph.made_by(name, _DEQUANTIZE)) for name in node.input]
    if any(map(int8_convolution, node.input)) and not any(quantized):
        yield "its skip branch is not quantized"
    if all(quantized) and any(map(requantized_convolution, node.input)):
        yield "a Q/DQ pair parts it from its convolution"


def _operator_faults(graph: _Graph, node: NodeProto) -> Iterator[str]:
    if node.op_type.startswith("QLinear") or node.op_type.endswith("Integer"):
        yield "TensorRT has no such operator"


_RULES = {_QUANTIZE: _scale_faults, _DEQUANTIZE: _scale_faults, "Conv": _convolution_faults, "Add": _residual_faults}


def lint_for_tensorrt(model: onnx.ModelProto, graph_name: str) -> None:
    graph = _Graph(model)
    faults = [
        f"{node.name or node.op_type}: {fault}"
        for node in model.graph.node
        for fault in _RULES.get(node.op_type, _operator_faults)(graph, node)
    ]
    if faults:
        listed = "".join(f"\n  {fault}" for fault in faults[:8])
        raise ExportError(f"TensorRT would not run graph {graph_name!r} in INT8. Export without --int8.{listed}")

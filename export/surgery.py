"""Small helpers for rewriting ONNX graphs."""

from collections.abc import Iterable

import onnx
from onnx import ModelProto, NodeProto, TensorProto


def tensor_types(model: ModelProto) -> dict[str, int]:
    graph = model.graph
    described = {
        each.name: each.type.tensor_type.elem_type for each in (*graph.input, *graph.value_info, *graph.output)
    }
    return described | {each.name: each.data_type for each in graph.initializer}


def tensor_shapes(model: ModelProto) -> dict[str, list[int]]:
    described = (*model.graph.input, *model.graph.value_info, *model.graph.output)
    return {each.name: [axis.dim_value for axis in each.type.tensor_type.shape.dim] for each in described}


def cloned(node: NodeProto) -> NodeProto:
    return NodeProto.FromString(node.SerializeToString())


def rebuilt(
    model: ModelProto,
    nodes: list[NodeProto],
    initializers: Iterable[TensorProto],
    value_info: Iterable[onnx.ValueInfoProto],
) -> ModelProto:
    """A model with the same inputs and outputs. Initializers and operator sets that no node uses are left out."""
    read, domains = {name for node in nodes for name in node.input}, {node.domain for node in nodes}
    kept = [each for each in initializers if each.name in read]
    graph = onnx.helper.make_graph(nodes, model.graph.name, model.graph.input, model.graph.output, kept)
    graph.value_info.extend(value_info)
    opsets = [each for each in model.opset_import if each.domain in domains]
    return onnx.helper.make_model(graph, opset_imports=opsets, ir_version=model.ir_version, producer_name="edgetrack")

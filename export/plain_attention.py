"""Writes each deformable-attention node out in standard operators, for runtimes that lack our plugin.

Bilinear sampling is spelt as a Gather of four corners, because GridSample has been silently wrong in TensorRT.
"""

from typing import Any

import numpy as np
import onnx
from onnx import NodeProto, TensorProto, helper, numpy_helper

from export.surgery import rebuilt, tensor_shapes, tensor_types

OPERATOR = "EdgetrackDeformableAttention"


def has_plugin_node(model: onnx.ModelProto) -> bool:
    return any(node.op_type == OPERATOR for node in model.graph.node)


class _Writer:
    """Appends nodes. An argument that is not a tensor's name becomes a constant."""

    def __init__(self) -> None:
        self.nodes: list[NodeProto] = []
        self.constants: list[TensorProto] = []

    def __call__(self, operator: str, *arguments: str | np.ndarray | list[int], **attributes: Any) -> str:
        name = f"sampling/{operator}_{len(self.nodes)}"
        inputs = []
        for index, argument in enumerate(arguments):
            if not isinstance(argument, str):
                array = np.array(argument, np.int64) if isinstance(argument, list) else argument
                self.constants.append(numpy_helper.from_array(array, f"{name}/{index}"))
            inputs.append(argument if isinstance(argument, str) else f"{name}/{index}")
        self.nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name


def _expand(op: _Writer, node: NodeProto, shapes: dict[str, list[int]], value_type: int) -> None:
    value, locations, weights = node.input
    batch, cells, heads, depth = shapes[value]
    layout = shapes[weights]  # batch, queries, heads, levels, points
    queries = layout[1]
    rows, columns = np.array(node.attribute[0].ints).reshape(-1, 2).T

    def per_point(per_level: np.ndarray) -> np.ndarray:
        """Every sampling point lies along one long last axis, where element-wise kernels are fast."""
        return np.broadcast_to(per_level[:, None], layout).ravel()

    def neighbours(axis: int, sides: np.ndarray) -> tuple[str, str]:
        """[2, points]: the cells on either side along one axis, and their weights, which are zero off the map."""
        size = per_point(sides).astype(np.float32)
        position = op("Reshape", op("Gather", locations, np.array(axis), axis=5), [-1])
        position = op("Sub", op("Mul", position, size), np.array(0.5, np.float32))
        cell = op("Add", op("Floor", position), np.array([[0], [1]], np.float32))
        inside = op("Min", op("Relu", cell), size - 1)
        # A cell moved onto the map lies a whole step or more from where it was, which zeroes its weight.
        distance = op("Add", op("Abs", op("Sub", position, cell)), op("Abs", op("Sub", inside, cell)))
        return op("Cast", inside, to=TensorProto.INT32), op("Relu", op("Sub", np.array(1, np.float32), distance))

    def by_query(corners: str) -> str:
        """[2, 2, points] to [batch * queries * heads, 4 * levels * points]."""
        grouped = op("Transpose", op("Reshape", corners, [4, batch * queries * heads, -1]), perm=[1, 0, 2])
        return op("Reshape", grouped, [batch * queries * heads, -1])

    (x, x_weight), (y, y_weight) = neighbours(0, columns), neighbours(1, rows)
    item, _, head, level, _ = np.indices(layout)
    first_row = ((item * cells + (np.cumsum(rows * columns) - rows * columns)[level]) * heads + head).ravel()
    y_row = op("Add", op("Mul", y, per_point(columns * heads).astype(np.int32)), first_row.astype(np.int32))
    table_rows = op("Add", op("Unsqueeze", y_row, [1]), op("Mul", x, np.array(heads, np.int32)))
    shares = op("Mul", op("Unsqueeze", op("Mul", y_weight, op("Reshape", weights, [-1])), [1]), x_weight)
    samples = op("Gather", op("Reshape", value, [-1, depth]), by_query(table_rows))
    shares = op("Unsqueeze", by_query(shares), [1])
    if value_type != TensorProto.FLOAT:
        shares = op("Cast", shares, to=value_type)
    op("Reshape", op("MatMul", shares, samples), [batch, queries, heads * depth])
    op.nodes[-1].output[0] = node.output[0]


def to_plain_operators(model: onnx.ModelProto) -> onnx.ModelProto:
    if not has_plugin_node(model):
        return model
    shapes, types, writer = tensor_shapes(model), tensor_types(model), _Writer()
    for node in model.graph.node:
        if node.op_type == OPERATOR:
            _expand(writer, node, shapes, types[node.input[0]])
        else:
            writer.nodes.append(node)
    plain = rebuilt(model, writer.nodes, [*model.graph.initializer, *writer.constants], model.graph.value_info)
    return onnx.shape_inference.infer_shapes(plain, strict_mode=True)

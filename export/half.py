"""FP16 graphs for TensorRT. Its strongly typed networks take each layer's precision from the ONNX file."""

import math
from collections.abc import Collection

import numpy as np
import onnx
from onnx import NodeProto, TensorProto, helper, numpy_helper

from export.plain_attention import OPERATOR
from export.surgery import cloned, rebuilt, tensor_shapes, tensor_types
from runtime.errors import ExportError

FLOAT, HALF = TensorProto.FLOAT, TensorProto.FLOAT16
_ALWAYS_FLOAT = {"LayerNormalization", "BatchNormalization", "Softmax", "ReduceSum", "ReduceMean", "ReduceL2", "Div"}
_FEW = 32
_PRODUCTS = {"MatMul", "Gemm", "Conv", OPERATOR}  # where coordinates end and features begin


def _coordinate_nodes(model: onnx.ModelProto, coordinates: Collection[str]) -> set[int]:
    """Indices of the nodes between a product and the coordinates that it makes or reads."""
    nodes, marked = list(model.graph.node), set()
    derived = {each.name for each in model.graph.input if each.name in coordinates}
    for index, node in enumerate(nodes):
        if node.op_type not in _PRODUCTS and derived.intersection(node.input):
            marked.add(index)
            derived.update(node.output)
    needed = {name for node in nodes if node.op_type == OPERATOR for name in node.input[1:]} | set(coordinates)
    for index, node in reversed(list(enumerate(nodes))):
        if node.op_type not in _PRODUCTS and needed.intersection(node.output):
            marked.add(index)
            needed.update(node.input)
    return marked


class _Retyper:
    """Gives each float tensor in whichever of the two types a node wants, casting it at most once."""

    def __init__(self, model: onnx.ModelProto) -> None:
        self.floats = {name for name, kind in tensor_types(model).items() if kind == FLOAT}
        self.constants = {each.name: each for each in model.graph.initializer}
        given = [*self.constants, *(each.name for each in model.graph.input)]
        self.available: set[tuple[str, int]] = {(name, FLOAT) for name in given}
        self.nodes: list[NodeProto] = []

    @staticmethod
    def name(tensor: str, kind: int) -> str:
        return tensor if kind == FLOAT else f"{tensor}/fp16"

    def read(self, tensor: str, kind: int) -> str:
        if tensor not in self.floats:
            return tensor
        name = self.name(tensor, kind)
        if (tensor, kind) not in self.available:
            self.available.add((tensor, kind))
            if tensor in self.constants:
                values = numpy_helper.to_array(self.constants[tensor])
                if np.abs(values).max(initial=0) > np.finfo(np.float16).max:
                    raise ExportError(
                        f"Weight {tensor} is too large for FP16. Check the checkpoint, or use --no-tensorrt."
                    )
                self.constants[name] = numpy_helper.from_array(values.astype(np.float16), name)
            else:
                other = self.name(tensor, HALF if kind == FLOAT else FLOAT)
                self.nodes.append(helper.make_node("Cast", [other], [name], f"{name}/cast", to=kind))
        return name

    def add(self, original: NodeProto, kind: int) -> None:
        node = cloned(original)
        # Resize's scales, and the plugin's locations and weights, are FP32 whatever the data's type.
        typed = 1 if node.op_type in ("Resize", OPERATOR) else len(node.input)
        node.input[:] = [self.read(name, kind if index < typed else FLOAT) for index, name in enumerate(node.input)]
        node.output[:] = [self.name(name, kind) if name in self.floats else name for name in node.output]
        self.available.update((name, kind) for name in original.output)
        if node.op_type == "Cast" and original.output[0] in self.floats:
            next(each for each in node.attribute if each.name == "to").i = kind
        self.nodes.append(node)


def to_half(model: onnx.ModelProto, coordinates: Collection[str]) -> onnx.ModelProto:
    """FP16, but for norms, softmax, sums and coordinates. The graph's inputs and outputs keep their types."""
    retyper, precise = _Retyper(model), _coordinate_nodes(model, coordinates)
    shapes = tensor_shapes(model)
    for index, node in enumerate(model.graph.node):
        # A handful of numbers costs nothing in FP32, and is often a whole map's norm, whose square would overflow.
        few = all(name in shapes and math.prod(shapes[name]) <= _FEW for name in node.output)
        kept = index in precise or node.op_type in _ALWAYS_FLOAT or (few and node.op_type not in _PRODUCTS)
        retyper.add(node, FLOAT if kept else HALF)
    for output in model.graph.output:
        retyper.read(output.name, FLOAT)
    plugin_outputs = [  # shape inference cannot see through a custom node
        helper.make_tensor_value_info(retyper.name(node.output[0], HALF), HALF, shapes[node.output[0]])
        for node in model.graph.node
        if node.op_type == OPERATOR
    ]
    half = rebuilt(model, retyper.nodes, retyper.constants.values(), plugin_outputs)
    return onnx.shape_inference.infer_shapes(half, check_type=True, strict_mode=True)

import numpy as np
import onnx
import pytest
import torch
from onnx import TensorProto, helper
from torch import nn

from export.half import to_half
from export.half_check import check_half
from export.plain_attention import OPERATOR, to_plain_operators
from export.surgery import tensor_types
from export.tracing import trace
from networks.deformable import sample_levels
from runtime.backends.onnx_runtime import open_session
from runtime.errors import ExportError
from tests.plugins.test_kernel import edge_case


@pytest.mark.parametrize("seed", range(12))
def test_plain_operators_match_pytorch(seed):
    *tensors, shapes = edge_case(seed)
    expected = sample_levels(*tensors, shapes).numpy()
    inputs = {name: tensor.numpy() for name, tensor in zip(("value", "locations", "weights"), tensors, strict=True)}
    described = [
        helper.make_tensor_value_info(name, TensorProto.FLOAT, each.shape)
        for name, each in (inputs | {"out": expected}).items()
    ]
    node = helper.make_node(OPERATOR, list(inputs), ["out"], domain="edgetrack", level_shapes=np.ravel(shapes).tolist())
    graph = helper.make_graph([node], "attention", described[:3], described[3:])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8)
    actual = open_session(to_plain_operators(model).SerializeToString()).run(None, inputs)[0]
    np.testing.assert_allclose(actual, expected, atol=1e-5)


class Scaled(nn.Module):
    """Right in FP32 at any gain. In FP16 a large gain overflows on the way, and the last step may hide it."""

    def __init__(self, gain, last):
        super().__init__()
        self.gain, self.last = gain, last

    def forward(self, x):
        return {"y": self.last((x * self.gain).relu().square() * (1 / self.gain)) * (1 / self.gain)}


def half_case(module):
    inputs = {"x": np.linspace(0.5, 1, 99, dtype=np.float32)}
    expected = {"y": module(torch.from_numpy(inputs["x"]))["y"].numpy()}
    return to_half(trace(module, inputs, ["y"]), ()), inputs, expected


@pytest.mark.parametrize("last", [torch.abs, torch.sigmoid], ids=["reaches the output", "hidden by a sigmoid"])
def test_a_graph_made_to_overflow_fails_the_fp16_check(last):
    half, inputs, expected = half_case(Scaled(10.0, last))
    assert check_half("toy", half, {"real": (inputs, expected)}) < 0.01
    half, inputs, expected = half_case(Scaled(1000.0, last))
    assert np.isfinite(open_session(half.SerializeToString()).run(None, inputs)[0]).all()  # ONNX Runtime hides it
    with pytest.raises(ExportError, match="'toy' overflows on a white frame"):
        check_half("toy", half, {"white": (inputs, expected)})


class Cancelling(nn.Module):
    def forward(self, x):
        return {"y": (x + 4096).abs() - 4096}


def test_the_fp16_check_really_rounds_after_every_node():
    half, inputs, expected = half_case(Cancelling())
    with pytest.raises(ExportError, match="puts output 'y' off by 1 "):
        check_half("toy", half, {"real": (inputs, expected)})


def test_fp16_graphs_keep_norms_softmax_and_coordinates_in_fp32(bundle):
    model = onnx.load(bundle / "temporal.fp16.plugin.onnx")
    types, makers = tensor_types(model), {name: node for node in model.graph.node for name in node.output}
    kinds = {}
    for node in model.graph.node:
        kinds.setdefault(node.op_type, set()).add(types[node.output[0]])
        if node.op_type == OPERATOR:
            assert [types[name] for name in node.input] == [TensorProto.FLOAT16, TensorProto.FLOAT, TensorProto.FLOAT]
            assert makers[node.input[1]].op_type == "Add"  # summed in FP32, not merely cast to it
    assert kinds["LayerNormalization"] == kinds["Softmax"] == {TensorProto.FLOAT}
    assert kinds["Gemm"] == kinds[OPERATOR] == {TensorProto.FLOAT16}

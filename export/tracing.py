"""One module to one fixed-shape ONNX graph, with its constants folded."""

import copy
import inspect
import io
import logging
import warnings
from collections.abc import Sequence

import onnx
import torch
from onnxscript import ir, optimizer
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_weights
from torchvision.ops import FrozenBatchNorm2d

from runtime.self_check import Arrays

OPSET = 17
IR_VERSION = 8  # JetPack 6's ONNX Runtime refuses the newest
_ANY_SIZE = 1 << 30
logging.getLogger("onnxscript").setLevel(logging.ERROR)  # it warns of each node that it leaves unfolded


class _FlatLinear(nn.Module):
    """A linear layer that exports as one Gemm. ONNX Runtime runs a quantized MatMul that an Add follows in float."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.weight, self.bias = linear.weight, linear.bias

    def forward(self, features: Tensor) -> Tensor:
        *leading, width = map(int, features.shape)
        return functional.linear(features.reshape(-1, width), self.weight, self.bias).reshape(*leading, -1)


def _prepared(module: nn.Module) -> nn.Module:
    """A copy whose layers quantize whole: linear ones are flat, and frozen norms are inside their convolutions."""
    module = copy.deepcopy(module)
    for parent in list(module.modules()):
        previous = None
        for name, child in list(parent.named_children()):
            if isinstance(child, nn.Linear):
                setattr(parent, name, _FlatLinear(child))
            elif isinstance(child, FrozenBatchNorm2d) and isinstance(previous, nn.Conv2d):
                statistics = (child.running_mean, child.running_var, child.eps, child.weight, child.bias)
                previous.weight, previous.bias = fuse_conv_bn_weights(previous.weight, previous.bias, *statistics)
                setattr(parent, name, nn.Identity())
            previous = child
    return module


def trace(module: nn.Module, example: Arrays, outputs: Sequence[str]) -> onnx.ModelProto:
    names = [name for name in inspect.signature(module.forward).parameters if name in example]
    stream = io.BytesIO()
    with warnings.catch_warnings():
        # The tracer warns wherever a shape is fixed, which is the aim. Its successor cannot write opset 17 directly.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            _prepared(module),
            tuple(torch.from_numpy(example[name]) for name in names),
            stream,  # type: ignore[arg-type]
            input_names=names,
            output_names=list(outputs),
            opset_version=OPSET,
            dynamo=False,
        )
    model = ir.from_proto(onnx.load_from_string(stream.getvalue()))
    optimizer.optimize(model, input_size_limit=_ANY_SIZE, output_size_limit=_ANY_SIZE)
    folded = onnx.shape_inference.infer_shapes(ir.to_proto(model), strict_mode=True)
    kept = {each.name for each in folded.graph.input}
    for name in names:  # the tracer drops an input that a preset does not read, but the pipeline still gives it
        if name not in kept:
            kind = onnx.helper.np_dtype_to_tensor_dtype(example[name].dtype)
            folded.graph.input.append(onnx.helper.make_tensor_value_info(name, kind, example[name].shape))
    folded.ir_version = IR_VERSION
    return folded

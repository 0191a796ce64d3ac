"""Q/DQ placement. One set of ranges serves two targets that want opposite things."""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import onnx
from onnxruntime.quantization import CalibrationMethod, QDQQuantizer, QuantType
from onnxruntime.quantization.calibrate import TensorsData
from onnxruntime.quantization.quant_utils import get_qmin_qmax_for_qType

from calibration.bias import Means, correct_biases
from calibration.ranges import Ranges
from runtime.errors import ExportError


@dataclass(frozen=True)
class Int8Plan:
    """How one graph is quantized."""

    operators: tuple[str, ...]  # those that run in INT8 on the CPU
    layer: str  # matches, in a node's name, the layer that it enters or leaves INT8 with
    budget: float  # the relative error that INT8 may add to the graph's outputs

    def layers(self, model: onnx.ModelProto) -> dict[str, list[onnx.NodeProto]]:
        layers = defaultdict(list)
        for node in model.graph.node:
            if node.op_type in self.operators and (found := re.search(self.layer, node.name)):
                layers[found[0]].append(node)
        return layers

    def nodes(self, model: onnx.ModelProto, float_layers: Collection[str]) -> list[onnx.NodeProto]:
        return [node for layer, nodes in self.layers(model).items() if layer not in float_layers for node in nodes]


def _quantizer(
    model: onnx.ModelProto, nodes: list[onnx.NodeProto], ranges: Ranges, means: Means, on_cpu: bool
) -> QDQQuantizer:
    if missing := [node.input[0] for node in nodes if node.input[0] not in ranges]:
        raise ExportError(f"The calibration has no range for {missing[0]}. Calibrate anew with --calib.")
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    levels = get_qmin_qmax_for_qType(onnx.TensorProto.INT8, reduce_range=on_cpu, symmetric=True)[1]
    correct_biases(copy, {node.name for node in nodes}, means, int(levels))
    extremes = {name: tuple(np.array(each, np.float32) for each in pair) for name, pair in ranges.items()}
    return QDQQuantizer(
        copy,
        per_channel=True,
        # Without VNNI, x86 adds pairs of u8 x s8 products in 16 bits. Weights of 7 bits cannot saturate that sum.
        reduce_range=on_cpu,
        weight_qType=QuantType.QInt8,
        activation_qType=QuantType.QUInt8 if on_cpu else QuantType.QInt8,
        tensors_range=TensorsData(CalibrationMethod.MinMax, extremes),
        nodes_to_quantize=[node.name for node in nodes],
        nodes_to_exclude=[],
        op_types_to_quantize=sorted({node.op_type for node in nodes}),
        extra_options={
            "WeightSymmetric": True,
            "ActivationSymmetric": not on_cpu,
            "QuantizeBias": on_cpu,
            "OpTypesToExcludeOutputQuantization": ["Gemm"] if on_cpu else ["Conv"],
        },
    )


def _finish(quantizer: QDQQuantizer) -> onnx.ModelProto:
    model: onnx.ModelProto = quantizer.quantize_model()
    quantizer.model.topological_sort()
    return model


def for_cpu(model: onnx.ModelProto, nodes: list[onnx.NodeProto], ranges: Ranges, means: Means) -> onnx.ModelProto:
    """uint8 activations all the way through the residual adds, which ONNX Runtime then fuses into integer kernels."""
    if not nodes:
        return model
    # A tensor that only a ReLU reads takes the ReLU's range, which lets the quantizer clip in the ReLU's place.
    rectified = {node.input[0]: ranges[node.output[0]] for node in nodes if node.op_type == "Relu"}
    return _finish(_quantizer(model, nodes, ranges | rectified, means, on_cpu=True))


def for_tensorrt(model: onnx.ModelProto, nodes: list[onnx.NodeProto], ranges: Ranges, means: Means) -> onnx.ModelProto:
    """Symmetric int8 on each convolution's inputs and each skip branch. Nothing between a convolution and its add."""
    convolutions = [node for node in nodes if node.op_type == "Conv"]
    if not convolutions:
        return model
    quantizer = _quantizer(model, convolutions, ranges, means, on_cpu=False)
    for node in nodes:
        if node.op_type == "Add":
            quantizer.quantize_activation_tensor(node.input[1])  # torchvision adds the skip branch second
    return _finish(quantizer)

"""Rounding a convolution's weights shifts the mean of its output. That shift is taken out of its bias."""

from collections.abc import Mapping, Sequence

import numpy as np
import onnx
from onnx import helper, numpy_helper

from runtime.backends.onnx_runtime import open_session
from runtime.self_check import Arrays

Means = dict[str, list[float]]  # a convolution's input to the mean of each of its channels


def measure_means(model: onnx.ModelProto, nodes: Sequence[onnx.NodeProto], samples: Sequence[Arrays]) -> Means:
    names = sorted({node.input[0] for node in nodes if node.op_type == "Conv"})
    if not names:
        return {}
    probed = onnx.ModelProto()
    probed.CopyFrom(model)
    for name in names:
        probed.graph.node.append(helper.make_node("ReduceMean", [name], [f"{name}/mean"], axes=[0, 2, 3], keepdims=0))
        probed.graph.output.append(helper.make_empty_tensor_value_info(f"{name}/mean"))
    session = open_session(probed.SerializeToString())
    by_name = zip(*(session.run([f"{name}/mean" for name in names], sample) for sample in samples), strict=True)
    return {
        name: [float(f"{mean:.3g}") for mean in np.mean(found, 0)] for name, found in zip(names, by_name, strict=True)
    }


def correct_biases(model: onnx.ModelProto, names: set[str], means: Mapping[str, list[float]], levels: int) -> None:
    """For the named convolutions, whose weights will be rounded to `levels` steps each way in each channel."""
    stored = {each.name: each for each in model.graph.initializer}
    for node in model.graph.node:
        if node.name not in names or node.op_type != "Conv" or node.input[0] not in means:
            continue
        weight = numpy_helper.to_array(stored[node.input[1]])  # [outputs, inputs of a group, rows, columns]
        step = np.maximum(np.abs(weight).max((1, 2, 3), keepdims=True), 1e-30) / levels
        error = (weight - np.round(weight / step) * step).sum((2, 3))
        by_group = np.reshape(means[node.input[0]], (-1, weight.shape[1]))
        bias = (error * by_group.repeat(len(weight) // len(by_group), 0)).sum(1)
        bias += sum(numpy_helper.to_array(stored[name]) for name in node.input[2:])
        del node.input[2:]
        node.input.append(f"{node.name}/corrected_bias")
        model.graph.initializer.append(numpy_helper.from_array(bias.astype(np.float32), node.input[2]))

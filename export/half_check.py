"""Shows on a CPU what FP16 will do on a GPU. ONNX Runtime alone computes such graphs in FP32, and hides overflow."""

from collections.abc import Mapping, Sequence

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from export.half import FLOAT, HALF
from export.surgery import cloned, rebuilt, tensor_types
from runtime.errors import ExportError
from runtime.self_check import Arrays, worst_error

BUDGET = 0.05  # relative error of any output
_LARGEST = "largest FP16 value"


def hard_frames(width: int, height: int) -> dict[str, np.ndarray]:
    noise = np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8)
    return {"black": np.zeros_like(noise), "white": np.full_like(noise, 255), "noise": noise}


def with_rounding(half: onnx.ModelProto) -> onnx.ModelProto:
    """An FP32 graph that rounds after every FP16 node. It also outputs the largest such value, before rounding.

    That value catches an overflow which a later ReLU or sigmoid would turn back into a finite, wrong number.
    """
    types, nodes, peaks = tensor_types(half), [], []
    for original in half.graph.node:
        nodes.append(node := cloned(original))
        if node.op_type == "Cast":
            target = next(each for each in node.attribute if each.name == "to")
            target.i = FLOAT if target.i == HALF else target.i
        for index, name in enumerate(original.output):
            if types[name] == HALF:
                exact, rounded, size, peak = (f"{name}/{step}" for step in ("exact", "rounded", "size", "peak"))
                node.output[index] = exact
                nodes += [
                    helper.make_node("Cast", [exact], [rounded], to=HALF),
                    helper.make_node("Cast", [rounded], [name], to=FLOAT),
                    helper.make_node("Abs", [exact], [size]),
                    helper.make_node("ReduceMax", [size], [peak], keepdims=0),
                ]
                peaks.append(peak)
    nodes.append(helper.make_node("Max", peaks, [_LARGEST]))
    constants = [
        numpy_helper.from_array(numpy_helper.to_array(each).astype(np.float32), each.name)
        if each.data_type == HALF
        else each
        for each in half.graph.initializer
    ]
    model = rebuilt(half, nodes, constants, [])
    model.graph.output.append(helper.make_tensor_value_info(_LARGEST, FLOAT, []))
    return model


def check_half(graph: str, half: onnx.ModelProto, cases: Mapping[str, Sequence[Arrays]]) -> float:
    """`cases` maps a kind of frame to the graph's inputs and FP32 outputs on it. Returns the worst error."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL  # it would remove the casts
    session = onnxruntime.InferenceSession(with_rounding(half).SerializeToString(), options, ["CPUExecutionProvider"])
    worst = 0.0
    for frame, (inputs, expected) in cases.items():
        outputs = dict(zip([each.name for each in session.get_outputs()], session.run(None, inputs), strict=True))
        error, output = worst_error(outputs, expected)
        overflows = not outputs[_LARGEST] <= np.finfo(np.float16).max
        if overflows or error > BUDGET:
            fault = "overflows" if overflows else f"puts output {output!r} off by {error:.3g} (budget {BUDGET})"
            raise ExportError(
                f"In FP16, graph {graph!r} {fault} on a {frame} frame. Check the checkpoint, or use --no-tensorrt."
            )
        worst = max(worst, error)
    return worst

import json

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from onnx import numpy_helper
from onnxruntime.quantization import QuantType, quantize_static
from torch import nn

from calibration.bias import measure_means
from calibration.lint import lint_for_tensorrt
from calibration.placement import Int8Plan, for_cpu, for_tensorrt
from calibration.ranges import Calibration, GraphCalibration, SampleReader, measure_ranges
from calibration.recorder import Recorder, replay
from calibration.samples import Stretch
from calibration.sensitivity import calibrate_graph
from export.tracing import trace
from runtime.backends.onnx_runtime import open_session
from runtime.errors import ExportError, InputError
from runtime.options import Options
from tests.support.painted import SPEC, PaintedBackend
from tests.support.scenes import texture

CONVOLUTIONS = Int8Plan(("Conv", "Add", "Relu"), "^/", budget=0.1)


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second, self.skip, self.last = (nn.Conv2d(8, 8, 1) for _ in range(4))

    def forward(self, x):
        return {"y": self.last((self.second(self.first(x).relu()) + self.skip(x)).relu())}


class Outlier(nn.Module):
    """Layer 1 reads a huge channel that it ignores, which leaves INT8 no steps for the others."""

    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(*(nn.Linear(8, 8) for _ in range(3)))
        self.layers[0].bias.data[0], self.layers[1].weight.data[:, 0] = 1000, 0

    def forward(self, x):
        return {"y": self.layers(x)}


def traced(module_type, shape):
    torch.manual_seed(0)
    samples = [{"x": torch.randn(shape).numpy()} for _ in range(4)]
    return trace(module_type(), samples[0], ["y"]), samples


@pytest.fixture
def residual():
    model, samples = traced(Residual, (1, 8, 6, 6))
    return model, CONVOLUTIONS.nodes(model, ()), measure_ranges(model, CONVOLUTIONS.operators, samples), {}


def operators_after_fusion(model, folder):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(folder / "fused.onnx")
    onnxruntime.InferenceSession(model.SerializeToString(), options)
    return [node.op_type for node in onnx.load(folder / "fused.onnx").graph.node]


def test_the_cpu_placement_stays_in_integers_from_end_to_end(residual, tmp_path):
    fused = sorted(operators_after_fusion(for_cpu(*residual), tmp_path))
    assert fused == ["DequantizeLinear", "QLinearAdd", *["QLinearConv"] * 4, "QuantizeLinear"]


def test_the_layer_that_int8_hurts_is_found_and_stays_in_float(tmp_path):
    model, samples = traced(Outlier, (16, 8))
    plan = Int8Plan(("Gemm",), r"layers\.\d", budget=0.05)
    found = calibrate_graph(model, plan, samples)
    assert found.float_layers == ["layers.1"] and 0 < found.error <= plan.budget < found.sensitivity["layers.1"]
    fused = operators_after_fusion(for_cpu(model, plan.nodes(model, found.float_layers), found.ranges, {}), tmp_path)
    assert [each for each in fused if "Gemm" in each] == ["QGemm", "Gemm", "QGemm"]


def test_the_lint_accepts_our_placement_and_refuses_the_cpus(residual):
    lint_for_tensorrt(for_tensorrt(*residual), "toy")
    with pytest.raises(ExportError, match="not symmetric int8"):
        lint_for_tensorrt(for_cpu(*residual), "toy")


def test_the_lint_refuses_a_float_skip_branch(residual):
    model, nodes, ranges, _ = residual
    with pytest.raises(ExportError, match="skip branch is not quantized"):
        lint_for_tensorrt(for_tensorrt(model, [node for node in nodes if node.op_type != "Add"], ranges, {}), "toy")


@pytest.mark.parametrize(
    ("quantize_bias", "cause"),
    [(True, "bias is quantized"), (False, "parts it from its activation"), (False, "parts it from its convolution")],
)
def test_the_lint_refuses_pairs_that_prevent_fusion(tmp_path, quantize_bias, cause):
    model, samples = traced(Residual, (1, 8, 6, 6))
    options = {"ActivationSymmetric": True, "QuantizeBias": quantize_bias}
    quantize_static(
        model, tmp_path / "q.onnx", SampleReader(samples), weight_type=QuantType.QInt8, extra_options=options
    )
    with pytest.raises(ExportError, match=cause):
        lint_for_tensorrt(onnx.load(tmp_path / "q.onnx"), "toy")


def test_the_lint_refuses_scales_on_the_wrong_axis(residual):
    model = for_tensorrt(*residual)
    for node in model.graph.node:
        for attribute in node.attribute:
            if node.op_type == "DequantizeLinear" and attribute.name == "axis":
                attribute.i = 1
    with pytest.raises(ExportError, match="not along the output channels"):
        lint_for_tensorrt(model, "toy")


@pytest.mark.parametrize(("scale", "cause"), [(np.ones(8), "one scale per channel"), (np.zeros(()), "not a positive")])
def test_the_lint_refuses_bad_activation_scales(residual, scale, cause):
    model = for_tensorrt(*residual)
    constant = next(each for each in model.graph.initializer if each.name == "x_scale")
    constant.CopyFrom(numpy_helper.from_array(scale.astype(np.float32), constant.name))
    with pytest.raises(ExportError, match=cause):
        lint_for_tensorrt(model, "toy")


def test_the_recorder_keeps_what_the_pipeline_fed_at_the_time():
    recorder = Recorder(PaintedBackend(), keep_all=["temporal"])
    replay(SPEC, recorder, [Stretch([texture(0, (640, 360))] * 3, np.zeros(4))], Options(gate=False))
    assert [each["image"].shape for each in recorder.inputs["backbone"]] == [(1, 180, 320, 3)]
    assert [np.count_nonzero(each["past_encoding"]) for each in recorder.inputs["temporal"]] == [0, 1, 2]


def test_calibration_files_round_trip_and_newer_ones_are_refused(tmp_path):
    path = tmp_path / "calibration.json"
    calibration = Calibration(
        "digest", "a.mp4", 2, {"g": GraphCalibration({"x": (-1.0, 2.0)}, ["fc"], {"fc": 0.5}, 0.1)}
    )
    calibration.write(path)
    assert Calibration.read(path) == calibration
    for content, cause in (({"format_version": 3}, "newer"), ({"format_version": 1}, "not a calibration file")):
        path.write_text(json.dumps(content))
        with pytest.raises(InputError, match=cause):
            Calibration.read(path)


def test_a_calibration_file_of_format_1_opens_whole(tmp_path):
    graph = {"ranges": {"x": [-1, 2]}, "float_layers": ["fc"], "sensitivity": {"fc": 0.5}, "error": 0.1}
    content = {"format_version": 1, "weights": "digest", "source": "a.mp4", "frames": 2, "graphs": {"g": graph}}
    (tmp_path / "old.json").write_text(json.dumps(content))
    expected = GraphCalibration({"x": (-1.0, 2.0)}, ["fc"], {"fc": 0.5}, 0.1, means={})
    assert Calibration.read(tmp_path / "old.json") == Calibration("digest", "a.mp4", 2, {"g": expected})


@pytest.mark.parametrize("groups", [1, 2, 8])
@pytest.mark.parametrize("place", [for_cpu, for_tensorrt])
def test_corrected_biases_take_out_the_shift_that_rounded_weights_cause(place, groups):
    torch.manual_seed(0)
    samples = [{"input": (torch.arange(1.0, 9)[:, None, None] + torch.randn(1, 8, 40, 40)).numpy()}]
    model = trace(nn.Sequential(nn.Conv2d(8, 16, 3, groups=groups, bias=False)), samples[0], ["y"])
    nodes, ranges = CONVOLUTIONS.nodes(model, ()), measure_ranges(model, ["Conv"], samples)
    exact, plain, corrected = (
        open_session(each.SerializeToString()).run(None, samples[0])[0].mean((0, 2, 3))
        for each in (
            model,
            *(place(model, nodes, ranges, means) for means in ({}, measure_means(model, nodes, samples))),
        )
    )
    assert np.abs(corrected - exact).mean() < np.abs(plain - exact).mean() / 3

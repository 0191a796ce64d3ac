"""Our builder on the real TensorRT-RTX, which builds without a GPU."""

import importlib.util
import re

import onnx
import pytest

from runtime import BackendError
from runtime.backends.tensorrt.engine_cache import run_builder
from runtime.bundle import Bundle

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("tensorrt_rtx"), reason="TensorRT-RTX is not installed")


@pytest.fixture
def build(monkeypatch, tmp_path):
    monkeypatch.setenv("POLYGRAPHY_USE_TENSORRT_RTX", "1")

    def run(graph):
        log = run_builder(
            graph, tmp_path / "engine", tmp_path / "timings", ["--verbose", "--compute-capability", "8.6"]
        )
        assert (tmp_path / "engine").stat().st_size > graph.stat().st_size / 3
        return log

    return run


def graphs_of(bundle, name):
    opened = Bundle(bundle)
    files = next(each for each in opened.variants if each.name == name).graphs
    return {graph: opened.file(file) for graph, file in files.items() if graph not in opened.host_graphs}


def convolution_inputs(log):
    """The data type of the input of each convolution in the engine."""
    layers = [line for line in log.splitlines() if "LayerType: correlation" in line]
    return [re.search(r"Inputs: \[.*?Datatype: (\w+)", line)[1] for line in layers]


@pytest.mark.parametrize("graph", ["backbone", "spatial", "temporal", "masks"])
def test_fp16_graphs_build(bundle, build, graph):
    log = build(graphs_of(bundle, "tensorrt-fp16")[graph])
    assert graph != "backbone" or set(convolution_inputs(log)) == {"Half"}


def test_every_convolution_meant_to_be_int8_is_int8(bundle, build):
    int8, half = graphs_of(bundle, "tensorrt-int8"), graphs_of(bundle, "tensorrt-fp16")
    assert [graph for graph in int8 if int8[graph] != half[graph]] == ["backbone"]  # the rest are built above
    convolutions = sum(node.op_type == "Conv" for node in onnx.load(int8["backbone"]).graph.node)
    assert convolution_inputs(build(int8["backbone"])) == ["Int8"] * convolutions == ["Int8"] * 57


@pytest.mark.parametrize("model", ["trdimp", "siamdual"])
def test_a_box_trackers_graphs_build_with_int8_where_it_is_meant(exported, build, model):
    int8, half = (graphs_of(exported(model).bundle, f"tensorrt-{precision}") for precision in ("int8", "fp16"))
    for path in half.values():
        build(path)
    assert [graph for graph in int8 if int8[graph] != half[graph]] == ["backbone"]
    nodes = onnx.load(int8["backbone"]).graph.node
    dequantized = {node.output[0] for node in nodes if node.op_type == "DequantizeLinear"}
    meant = sum(node.op_type == "Conv" and node.input[1] in dequantized for node in nodes)
    assert convolution_inputs(build(int8["backbone"])).count("Int8") == meant > 5


def test_trsiams_graphs_are_trdimps(exported):
    for variant in ("tensorrt-int8", "tensorrt-fp16"):
        own, other = (graphs_of(exported(model).bundle, variant) for model in ("trsiam", "trdimp"))
        assert all(path.read_bytes() == other[graph].read_bytes() for graph, path in own.items())


def test_a_failed_build_gives_tensorrts_first_error(bundle, build):
    with pytest.raises(
        BackendError, match=r"could not build temporal\.fp16\.plugin\.onnx: .*EdgetrackDeformableAttention"
    ):
        build(bundle / "temporal.fp16.plugin.onnx")  # TensorRT-RTX takes no plugins

import json
import subprocess
import sys

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

from calibration.ranges import Calibration
from export import exporter
from networks.dsddn.loading import SHIPPED
from runtime import Tracker
from tests.support.scenes import ROOT, street, texture, write_images, write_video

SMALL = ("export", "--model", "dsddn", "--size", "256x112", "--check-frames", 6)
SHIPPED_RANGES = SHIPPED.with_suffix(".calibration.json")


def manifest_of(bundle):
    return json.loads((bundle / "manifest.json").read_text())


def snapshot(folder):
    return {path: path.is_file() and (path.stat().st_size, path.stat().st_mtime_ns) for path in folder.rglob("*")}


def test_the_default_export_reports_and_stores_its_agreement(default_export):
    manifest = manifest_of(default_export.bundle)
    assert "No TensorRT engine was built: no NVIDIA GPU" in default_export.output
    assert manifest["calibration"]["source"] == Calibration.read(SHIPPED_RANGES).source  # not measured anew
    assert list(manifest["weights"]) == ["facebook/detr-resnet-50", SHIPPED.name]
    for variant in ("onnxruntime-fp32", "onnxruntime-int8", "tensorrt-fp16", "tensorrt-int8"):
        measured = manifest["parity"]["variants"][variant]
        assert measured["tracks"] > 3 and f"{variant:18} track IoU {measured['iou']:.3f}" in default_export.output
    assert max(manifest["parity"]["fp16_rounding_errors"].values()) < 0.05
    assert {path.suffix for path in default_export.bundle.iterdir()} == {".json", ".onnx", ".npz"}


def test_graphs_are_fixed_shape_opset_17_without_gridsample(bundle):
    for path in bundle.glob("*.onnx"):
        model = onnx.load(path)
        onnx.checker.check_model(model)
        assert model.ir_version <= 10 and {each.domain: each.version for each in model.opset_import}[""] == 17
        for tensor in (*model.graph.input, *model.graph.output):
            assert all(axis.dim_value > 0 for axis in tensor.type.tensor_type.shape.dim)
        assert "GridSample" not in {node.op_type for node in model.graph.node}


def test_cpu_weights_cannot_saturate_a_16_bit_pair_sum(bundle):
    for graph in ("backbone", "spatial"):
        constants = onnx.load(bundle / f"{graph}.cpu-int8.onnx").graph.initializer
        weights = [numpy_helper.to_array(each) for each in constants if each.data_type == onnx.TensorProto.INT8]
        assert len(weights) > 50 and 2 * 255 * max(np.abs(each.astype(int)).max() for each in weights) <= 32767


def test_calibrating_on_own_footage(command, tmp_path):
    frames = write_images(tmp_path / "UAV123/data_seq/UAV123/bike1", street(), "{:06d}.jpg").parents[2]
    options = ("--int8", "--calib", frames, "--calib-frames", 4, "--strip-fp32", "--no-tensorrt")
    status, printed = command(*SMALL, *options, "--out", tmp_path / "out")
    assert status == 0, printed
    manifest, calibration = manifest_of(tmp_path / "out"), Calibration.read(tmp_path / "out/calibration.json")
    assert manifest["calibration"]["source"] == manifest["parity"]["source"] == "UAV123"
    assert calibration.graphs["backbone"].ranges != Calibration.read(SHIPPED_RANGES).graphs["backbone"].ranges
    assert not (tmp_path / "out/backbone.fp32.onnx").exists()
    with Tracker(tmp_path / "out") as tracker:
        assert tracker.info.precision == "int8" and len(tracker.update(street()[0]))


@pytest.fixture
def existing(bundle_copy):
    """A bundle that must come through a failed export untouched, with nothing left beside it."""
    before = snapshot(bundle_copy.path)
    yield bundle_copy.path
    assert snapshot(bundle_copy.path) == before
    assert not list(bundle_copy.path.parent.glob(".*"))


@pytest.mark.parametrize(
    ("frames", "cause"),
    [([np.zeros((90, 160, 3), np.uint8)] * 9, "blank"), ([texture(0) // 4] * 9, "finds no object")],
    ids=["black", "no objects"],
)
def test_useless_footage_is_refused(command, existing, tmp_path, frames, cause):
    status, printed = command(*SMALL, "--int8", "--calib", write_video(tmp_path / "a.avi", frames), "--out", existing)
    assert status == 1 and cause in printed and "--calib" in printed


def test_a_bundle_over_budget_is_refused(command, existing, tmp_path):
    calibration = Calibration.read(SHIPPED_RANGES)
    ranges = calibration.graphs["backbone"].ranges
    ranges.update({name: (low / 20, high / 20) for name, (low, high) in ranges.items()})
    calibration.write(tmp_path / "narrow.json")
    status, printed = command(
        *SMALL, "--int8", "--no-tensorrt", "--ranges", tmp_path / "narrow.json", "--out", existing
    )
    assert status == 1 and "onnxruntime-int8 is too far from PyTorch" in printed and "--calib" in printed


def test_an_interrupted_export_leaves_the_bundle(command, existing, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(exporter, "trace", interrupt)
    assert command(*SMALL, "--out", existing)[0] == 130


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--require-engine"], "no NVIDIA GPU"),
        (["--size", "50x50"], "--size"),
        (["--preset", "huge"], "--preset"),
        (["--checkpoint", "absent.pt"], "no checkpoint file"),
        (["--preset", "paper", "--checkpoint", SHIPPED], "missing: backbone.resnet.conv1.weight"),
        (["--preset", "paper", "--int8", "--ranges", SHIPPED_RANGES], "other weights"),
        (["--calib", "absent"], "no file or folder"),
        (["--strip-fp32"], "needs --int8"),
    ],
)
def test_mistakes_are_explained(command, existing, options, cause):
    status, printed = command(*SMALL, *options, "--out", existing)
    assert status == 1 and cause in printed


def test_the_paper_preset_exports_and_says_that_its_weights_are_random(command, tmp_path, caplog):
    status, printed = command(*SMALL, "--preset", "paper", "--check-frames", 2, "--out", tmp_path / "out")
    assert status == 0 and "RANDOM WEIGHTS" in printed
    assert (tmp_path / "out/spatial.fp16.plugin.onnx").exists()
    assert max(manifest_of(tmp_path / "out")["parity"]["variants"]["onnxruntime-fp32"]["graph_errors"].values()) < 1e-3
    Tracker(tmp_path / "out").close()
    assert "RANDOM WEIGHTS" in caplog.text


@pytest.mark.parametrize("script", ["export/to_onnx.py", "benchmarks/fps.py"])
def test_scripts_run_from_any_folder(script, tmp_path):
    child = subprocess.run([sys.executable, ROOT / script, "--help"], cwd=tmp_path, capture_output=True, text=True)
    assert child.returncode == 0 and "usage: edgetrack" in child.stdout

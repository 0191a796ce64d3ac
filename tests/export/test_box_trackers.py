import json

import onnx
import pytest

from calibration.ranges import Calibration
from export.verify import TRACK_BUDGETS
from networks.box_loading import shipped_weights
from runtime import Tracker
from tests.support.datasets import write_boxes
from tests.support.scenes import BOX_MODELS, gliding, write_images, write_video, xywh_iou

QUICK = ("--int8", "--calib-frames", 4, "--check-frames", 2, "--no-tensorrt")


@pytest.mark.parametrize("model", BOX_MODELS)
def test_the_default_export_is_checked_in_every_precision(exported, model):
    bundle = exported(model).bundle
    manifest = json.loads((bundle / "manifest.json").read_text())
    shipped = Calibration.read(shipped_weights(model).with_suffix(".calibration.json"))
    assert manifest["calibration"]["source"] == shipped.source and not manifest["random_weights"]
    assert len(manifest["parity"]["variants"]) == 4
    for name, measured in manifest["parity"]["variants"].items():
        assert measured["iou"] >= TRACK_BUDGETS[name.split("-")[1]]
    assert max(manifest["parity"]["fp16_rounding_errors"].values()) < 0.05
    for path in bundle.glob("*.onnx"):
        assert not {"GridSample", "Loop", "If"} & {node.op_type for node in onnx.load(path).graph.node}


@pytest.mark.parametrize("given", ["annotations", "box"])
def test_calibrating_on_own_footage(command, tmp_path, given):
    frames, boxes = zip(*gliding(12), strict=True)
    if given == "box":
        footage = (write_video(tmp_path / "drone.avi", frames), "--box", "60,50,40,40")
    else:
        write_images(tmp_path / "UAV123/data_seq/UAV123/kite1", frames, "{:06d}.jpg")
        write_boxes(tmp_path / "UAV123/anno/UAV123/kite1.txt", [each[0] for each in boxes])
        footage = (tmp_path / "UAV123",)
    status, printed = command("export", "--model", "trsiam", *QUICK, "--calib", *footage, "--out", tmp_path / "out")
    assert status == 0 and Calibration.read(tmp_path / "out/calibration.json").source == footage[0].name, printed
    with Tracker(tmp_path / "out", backend="onnxruntime", precision="int8", gate=False) as tracker:
        tracker.init(frames[0], boxes[0][0])
        assert xywh_iou([tracker.update(frame) for frame in frames][-1].xywh, boxes[-1])[0] > 0.6


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--size", "96x96"], "for dsddn"),
        (["--box", "9000,1,5,5"], "outside"),
        (["--preset", "paper-r101"], "--preset"),
    ],
)
def test_mistakes_are_explained(command, tmp_path, options, cause):
    status, printed = command("export", "--model", "trsiam", *options, "--out", tmp_path / "out")
    assert status == 1 and cause in printed and not list(tmp_path.iterdir())

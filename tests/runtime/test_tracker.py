import json
import os
import subprocess
import sys

import pytest

from runtime import BackendError, InputError, Tracker
from runtime.sample import sample_clip
from tests.support.scenes import ROOT, street


@pytest.fixture
def tracker(opened):
    return opened("dsddn")


def test_the_defaults_are_int8_with_the_gate_on(bundle, caplog):
    with caplog.at_level("INFO", "edgetrack"), Tracker(bundle) as tracker:
        assert (tracker.info.backend, tracker.info.precision, tracker.info.gate) == ("openvino", "int8", True)
    assert "openvino-int8" in caplog.text
    tracker.close()
    with pytest.raises(InputError, match="closed"):
        tracker.update(street()[0])


def test_real_video_gives_real_objects_with_lasting_ids(tracker):
    results = [tracker.update(frame) for frame in street()]
    lasting = set.intersection(*({*zip(result.ids.tolist(), result.labels, strict=True)} for result in results))
    assert "person" in {label for _, label in lasting}
    assert any(result.reused for result in results)


def test_a_long_gap_or_a_step_back_in_time_forces_a_computed_frame(tracker):
    reused = [tracker.update(street()[0], timestamp).reused for timestamp in (10, 10.1, 12, 12.1, 3)]
    assert reused == [False, True, False, True, False]


@pytest.mark.parametrize(
    "option",
    [
        {"classes": ["unicorn"]},
        {"classes": []},
        {"score_threshold": 50},
        {"score_threshold": float("nan")},
        {"max_instances": 0},
        {"max_reuse": 1.5},
        {"threads": 0},
        {"reuse": "warp"},
        {"gate": "off"},
        {"backend": "cuda"},
        {"precision": "int4"},
    ],
)
def test_bad_options_are_named(bundle, option):
    with pytest.raises(InputError, match=next(iter(option))):
        Tracker(bundle, **option)


@pytest.mark.parametrize(
    ("choice", "cause"), [({"backend": "tensorrt"}, "no NVIDIA GPU"), ({"precision": "fp16"}, "fp16")]
)
def test_a_named_choice_that_cannot_run_is_an_error(bundle, choice, cause):
    with pytest.raises(BackendError, match=cause):
        Tracker(bundle, **choice)


TRACK_AT_1080P = """
import json, re, sys, cv2, onnxruntime
from pathlib import Path
from runtime import Tracker
video = cv2.VideoCapture(sys.argv[2])
video.set(cv2.CAP_PROP_POS_FRAMES, 112)
with Tracker(sys.argv[1]) as tracker:
    for _ in range(12):
        result = tracker.update(cv2.resize(video.read()[1][:, 80:560], (1920, 1080)))
        assert result.masks.any()
for path in Path(sys.argv[1]).glob("*.onnx") if sys.argv[3:] else ():
    if ".plugin." not in path.name:
        onnxruntime.InferenceSession(path)
peak = int(re.search(r"VmHWM:\\s*(\\d+)", Path("/proc/self/status").read_text())[1]) * 1024
print(json.dumps({"peak": peak, "labels": result.labels, "modules": list(sys.modules), "ort": onnxruntime.__version__}))
"""


def track_in_child(python, *arguments):
    environment = os.environ | {"PYTHONPATH": str(ROOT)}
    child = subprocess.run([python, "-c", TRACK_AT_1080P, *arguments], env=environment, capture_output=True)
    assert child.returncode == 0, child.stderr.decode()
    return json.loads(child.stdout)


def test_tracking_at_1080p_is_light(bundle):
    report = track_in_child(sys.executable, bundle, sample_clip())
    assert report["peak"] < 600e6
    assert not {"torch", "onnx", "scipy", "networks", "export", "calibration", "plugins", "openvino_telemetry"} & set(
        report["modules"]
    )


def test_every_plain_graph_loads_and_tracks_on_jetpack_6s_versions(bundle, side_install):
    report = track_in_child(side_install("python-oldest") / "bin/python", bundle, sample_clip(), "load all")
    assert report["ort"].startswith("1.23.") and "person" in report["labels"]


def test_dsddn_refuses_a_box(opened):
    with pytest.raises(InputError, match="takes no box"):
        opened("dsddn").init(street()[0], (1, 1, 9, 9))

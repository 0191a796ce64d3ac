import json
import sys

import cv2
import numpy as np
import pytest
from pycocotools import mask as coco_mask

from tests.support.scenes import read_frames, street, write_images, write_video


def read_lines(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_run_writes_a_video_and_json_lines(bundle, command, tmp_path):
    video = write_video(tmp_path / "Straße.avi", street()[:5], fps=12)
    out, lines = tmp_path / "new/out.mp4", tmp_path / "out.jsonl"
    status, printed = command("run", bundle, video, "--out", out, "--jsonl", lines, "--classes", "car,person")
    assert status == 0 and "frames/s" in printed and "5/5" in printed

    records = read_lines(lines)
    assert [record["time"] for record in records] == pytest.approx(np.arange(5) / 12, abs=1e-3)
    assert {each["label"] for record in records for each in record["objects"]} <= {"car", "person"}
    first = records[0]["objects"][0]
    encoded = coco_mask.frPyObjects(first["mask"], 272, 640)
    assert coco_mask.toBbox(encoded).tolist() == first["xywh"]

    drawn = read_frames(out, count=9)
    assert len(drawn) == 5 and cv2.VideoCapture(str(out)).get(cv2.CAP_PROP_FPS) == 12
    change, mask = cv2.absdiff(drawn[0], street()[0]).max(-1), coco_mask.decode(encoded) > 0
    assert np.median(change[mask]) > 15


def test_run_takes_a_folder_with_mixed_sizes(bundle, command, tmp_path):
    folder = write_images(tmp_path / "frames", [street()[0], street()[1][:, :400]], "{}.PNG")
    assert command("run", bundle, folder, "--out", tmp_path / "out.avi")[0] == 0
    assert len(read_frames(tmp_path / "out.avi", count=9)) == 2


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent.mp4"], "no file or folder"),
        (["notes.mp4"], "not a video"),
        (["empty"], "holds no images"),
        (["in.avi", "--out", "in.avi"], "overwrite an input"),
        (["in.avi", "--jsonl", "./empty/../in.avi"], "overwrite an input"),
        (["in.avi", "--out", "out.gif"], "End its name"),
        (["in.avi", "--jsonl", "notes.mp4", "--classes", "unicorn"], "no class"),
        (["in.avi", "--frames", "0"], "--frames"),
        (["in.avi", "--mot", "in.avi"], "overwrite an input"),
        (["in.avi", "--box", "1,1,9,9"], "takes no --box"),
        (["in.avi", "--topic", "/left"], "ROS bags"),
        (["in.avi", "--patience", "nan"], "patience"),
        (["x" * 5000], "no file or folder"),
        (["~nobody-has-this-name/a.mp4"], "no file or folder"),
    ],
)
def test_mistakes_are_explained_and_lose_nothing(bundle, command, tmp_path, monkeypatch, arguments, cause):
    monkeypatch.chdir(tmp_path)
    video = write_video(tmp_path / "in.avi", street()[:2]).read_bytes()
    (tmp_path / "notes.mp4").write_text("text")
    (tmp_path / "empty").mkdir()
    status, printed = command("run", bundle, *arguments)
    assert status == 1 and cause in printed
    assert (tmp_path / "in.avi").read_bytes() == video and (tmp_path / "notes.mp4").read_text() == "text"


def test_build_without_a_gpu_is_an_error(bundle, command):
    status, printed = command("build", bundle)
    assert status == 1 and "no NVIDIA GPU" in printed


def test_doctor_says_what_will_be_used(bundle, command):
    status, printed = command("doctor", bundle)
    assert status == 0 and "will run as openvino-int8" in printed and np.__version__ in printed


def test_a_package_that_is_needed_late_is_named_too(command, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    status, printed = command("label", write_video(tmp_path / "a.avi", street()[:1]), "--out", tmp_path / "b.json")
    assert status == 1 and 'needs transformers. In edgetrack\'s folder, run: pip install ".[label]"' in printed

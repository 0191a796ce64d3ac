import json
import os
import resource
import signal
import subprocess
import sys

import av
import numpy as np
import pytest

from runtime import InputError, Tracker
from runtime.outputs.video import VideoWriter
from runtime.outputs.window import Window
from runtime.sample import sample_clip
from tests.support.painted import paint, painted_pipeline
from tests.support.scenes import ROOT, street, texture, wait_until, write_video

FRAME = paint(texture(0, (321, 181)), red=(40, 40, 60, 50))


def decode(path):
    with av.open(str(path)) as container:
        return container.streams.video[0].codec_context.name, list(container.decode(video=0))


@pytest.mark.parametrize(
    ("name", "codec"), [("a.MP4", "h264"), ("a.webm", "vp8"), ("a.mkv", "h264"), ("a.avi", "mjpeg")]
)
def test_video_keeps_real_time_and_colours_at_an_odd_size(tmp_path, name, codec):
    writer, result = VideoWriter(tmp_path / name, 10), painted_pipeline()[0].update(FRAME)
    for index, timestamp in enumerate((50.0, 50.1, 50.5, 50.6)):
        writer.write(index, timestamp, FRAME, result)
    writer.close()
    found, frames = decode(tmp_path / name)
    assert found == codec and (codec == "mjpeg" or frames[0].format.name == "yuv420p")  # what browsers play
    assert [each.time - frames[0].time for each in frames] == pytest.approx([0, 0.1, 0.5, 0.6], abs=0.01)
    assert np.abs(frames[0].to_ndarray(format="bgr24")[110:180, :320].astype(int) - FRAME[110:180, :320]).mean() < 8


def test_mot_rows_are_the_json_boxes_counted_from_one(command, box_bundle, tmp_path):
    video = write_video(tmp_path / "a.avi", [*street()[:3], street()[0] * 0])
    outputs = ("--mot", tmp_path / "a.txt", "--jsonl", tmp_path / "a.jsonl")
    assert command("run", box_bundle, video, "--box", "300,90,60,90", "--box=40 100 50 50", *outputs)[0] == 0
    records = [json.loads(line) for line in (tmp_path / "a.jsonl").read_text().splitlines()]
    assert [each["lost"] for each in records[-1]["objects"]] == [True, True]
    expected = [
        [record["frame"] + 1, each["id"], *np.add(each["xywh"], [1, 1, 0, 0]), each["score"], -1, -1, -1]
        for record in records[:3]
        for each in record["objects"]
    ]
    np.testing.assert_allclose(np.loadtxt(tmp_path / "a.txt", delimiter=","), expected, atol=0.011)


def start_run(bundle, *options, **process):
    command = [sys.executable, ROOT / "edgetrack.py", "run", bundle, sample_clip(), "--box=300,90,60,90", *options]
    return subprocess.Popen([*command, "--backend", "onnxruntime"], stderr=subprocess.PIPE, text=True, **process)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_leaves_whole_files(box_bundle, tmp_path, stop):
    lines, video = tmp_path / "a.jsonl", tmp_path / "a.mp4"
    child = start_run(box_bundle, "--jsonl", lines, "--out", video, "--steady", preexec_fn=heed_interrupts)
    wait_until(lambda: lines.exists() and lines.read_text().count("\n") > 10)
    child.send_signal(stop)
    assert "Traceback" not in child.communicate(timeout=60)[1] and child.returncode == 130
    assert 10 < len(list(map(json.loads, lines.read_text().splitlines()))) == len(decode(video)[1]) < 250


def heed_interrupts():
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # a shell starts background jobs with it ignored


@pytest.mark.parametrize(("flag", "name", "room"), [("--jsonl", "a.jsonl", 5000), ("--out", "a.mp4", 200_000)])
def test_a_full_disk_is_an_error_and_leaves_what_was_written(box_bundle, tmp_path, flag, name, room):
    path = tmp_path / name
    child = start_run(
        box_bundle, flag, path, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (room, room))
    )
    printed = child.communicate(timeout=120)[1]
    assert child.returncode == 1 and f"Cannot write {path}" in printed and "Traceback" not in printed
    if flag == "--jsonl":
        assert len(list(map(json.loads, path.read_text().splitlines()))) > 20
    else:
        with av.open(str(path)) as container:
            assert next(each for each in container.decode(video=0) if each.time > 0.9)


@pytest.fixture
def display(needs_system, monkeypatch):
    pytest.importorskip("tkinter")
    needs_system("Xvfb", "-help")
    server = subprocess.Popen(["Xvfb", "-displayfd", "1", "-nolisten", "tcp"], stdout=subprocess.PIPE, text=True)
    monkeypatch.setenv("DISPLAY", f":{server.stdout.readline().strip()}")
    yield
    server.terminate()
    server.communicate()


SHOW = """
from runtime.outputs.window import Window
from tests.runtime.outputs.test_outputs import FRAME, painted_pipeline
window = Window("test")
window.show(FRAME, painted_pipeline()[0].update(FRAME))
assert window._picture.get(200, 150) == tuple(FRAME[150, 200, ::-1]) and not window.dismissed
window._root.focus_force(), window._root.update(), window._root.event_generate("q")
assert window.dismissed
"""


def test_the_window_shows_the_frame_and_q_ends_it(display, box_bundle):
    # In a child, as Tk ends a process whose display goes away.
    subprocess.run([sys.executable, "-c", SHOW], env=os.environ | {"PYTHONPATH": str(ROOT)}, check=True)
    child = start_run(box_bundle, "--show", "--frames", "5")
    assert "Traceback" not in child.communicate(timeout=60)[1] and child.returncode == 0


def test_without_a_display_the_window_is_refused(monkeypatch):
    monkeypatch.delenv("DISPLAY", raising=False)
    with pytest.raises(InputError, match="--show needs"):
        Window("test")


def test_results_convert_to_supervision(box_bundle):
    pipeline = painted_pipeline()[0]
    assert len(pipeline.update(texture(0)).to_supervision()) == 0
    result = pipeline.update(paint(texture(1), blue=(40, 40, 60, 50)))
    found = result.to_supervision()
    assert (found.class_id.tolist(), found.tracker_id.tolist(), found["class_name"].tolist()) == ([2], [1], ["blue"])
    assert found.area.tolist() == [result.masks.sum()] and (found.xyxy == result.xyxy).all()
    with Tracker(box_bundle, backend="onnxruntime") as tracker:
        tracker.init(street()[0], (300, 90, 60, 90))
        found = tracker.update(street()[0]).to_supervision()
    assert found.mask is None and found.box_area[0] == pytest.approx(5400, rel=0.1)

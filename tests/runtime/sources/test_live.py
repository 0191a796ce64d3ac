"""Live sources: against a real RTSP server on loopback, and against feeds whose every frame the test hands over."""

import json
import queue
import signal
import subprocess
import sys
import threading
import time
from itertools import islice

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from runtime import InputError, StreamError, open_live
from runtime.errors import hide_passwords
from runtime.sources import live
from runtime.sources.live import LiveSource
from tests.support.scenes import ROOT, street, wait_until, write_video

SYSTEM_PYTHON, PASSWORD = "/usr/bin/python3", "s3cret"


class Server:
    def __init__(self):
        self.port = 0
        self.start()
        self.url = f"rtsp://admin:{PASSWORD}@127.0.0.1:{self.port}/camera"

    def start(self):
        command = [SYSTEM_PYTHON, ROOT / "tests/support/rtsp_server.py", str(self.port), PASSWORD]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE)
        self.port = int(self.process.stdout.readline())

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.process.stdout.close()


@pytest.fixture
def server(needs_system):
    needs_system(SYSTEM_PYTHON, "-c", "import gi; gi.require_version('GstRtspServer', '1.0')")
    running = Server()
    yield running
    running.kill()


def frames_behind(frame):
    tick = sum(int(frame[72, 16 * bit + 8, 0] > 127) << bit for bit in range(16))
    return (int(time.monotonic() * 30) - tick + 1) % 65536 - 1


def consume(frames, count):
    """At 10 frames/s."""
    lags = []
    for frame, _ in islice(frames, count):
        lags.append(frames_behind(frame))
        time.sleep(0.1)
    return lags


def test_a_slow_consumer_gets_the_present_after_either_side_stalls(server):
    with open_live(server.url) as source:
        frames = source.frames()
        consume(frames, 5)
        for _ in range(4):  # a busy machine can delay any one frame, but a backlog would show in every round
            time.sleep(2)
            lags = consume(frames, 10)
            server.process.send_signal(signal.SIGUSR1)
            if max(lags := lags + consume(frames, 12)) <= 2:
                break
    assert max(lags) <= 2, lags
    assert source.dropped > 120 and source.reconnections == 0 and source.fps == pytest.approx(30, abs=1)


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP], ids=["killed", "frozen"])
def test_a_server_that_comes_back_is_rejoined(server, fault, caplog, capfd):
    with open_live(server.url) as source:
        frames = source.frames()
        next(frames)
        server.process.send_signal(fault)
        wait_until(lambda: "is broken" in caplog.text)
        server.kill()
        server.start()
        wait_until(lambda: source.reconnections == 1)
        assert min(consume(frames, 8)) <= 2
    assert PASSWORD not in caplog.text + source.name + "".join(capfd.readouterr())
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("edgetrack-source")]


def test_the_command_fails_on_a_dead_stream_and_ends_well_on_sigterm(server, box_bundle, tmp_path):
    for end, status, said in ((None, 0, "frames dropped"), (server.kill, 1, "has not come back")):
        lines = tmp_path / f"{status}.jsonl"
        options = ["--box=90,40,50,50", "--jsonl", lines, "--patience", "0.5", "--backend", "onnxruntime"]
        command = [sys.executable, ROOT / "edgetrack.py", "run", box_bundle, server.url, *options]
        child = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        wait_until(lambda lines=lines: lines.exists() and lines.read_text().count("\n") > 5)
        (end or child.terminate)()
        printed = child.communicate(timeout=60)[0]
        assert child.returncode == status and said in printed and PASSWORD not in printed, printed
        assert [json.loads(line)["frame"] for line in lines.read_text().splitlines()][:3] == [0, 1, 2]


def test_a_wrong_password_is_named_and_not_shown(server, capfd):
    with pytest.raises(StreamError, match="401") as caught:
        open_live(server.url.replace(PASSWORD, "wrong-one"))
    assert "wrong-one" not in str(caught.value) + "".join(capfd.readouterr()) and caught.value.__cause__ is None


@given(st.text(st.characters(min_codepoint=33, max_codepoint=0x17F, exclude_categories=["Cc", "Zs"])))
def test_any_password_is_hidden(tail):
    assert hide_passwords(f"rtsp://me:Zq9{tail}@camera/1 failed") == "rtsp://me:***@camera/1 failed"


@pytest.mark.parametrize(
    "text", ["rtsp://h/user=a&password=Zq9&x=1", "http://h/v?PWD=Zq9", 'rtspsrc user-pw="a Zq9" ! b']
)
def test_passwords_in_parameters_are_hidden(text):
    assert "Zq9" not in hide_passwords(text)


def test_a_misplaced_url_is_not_echoed(command, capsys):
    assert "Zq9" not in command("run", "rtsp://me:Zq9@camera/1")[1]
    with pytest.raises(SystemExit):
        command("doctor", "bundle", "rtsp://me:Zq9@camera/1")
    assert "***@camera" in capsys.readouterr().err


def test_only_the_newest_frame_is_given_and_the_rest_are_counted(monkeypatch):
    monkeypatch.setattr(live, "STALL", float("inf"))
    numbers = queue.Queue()

    def feed():
        while (number := numbers.get()) is not None:
            yield 30.0, lambda number=number: np.full(1, number)
        raise StreamError("unplugged")

    numbers.put(0)
    with LiveSource("camera", feed, patience=0) as source:
        for number in (1, 2, 3, None):
            numbers.put(number)
        wait_until(lambda: source.dropped == 3)
        frames = source.frames()
        assert next(frames)[0] == 3
        with pytest.raises(StreamError, match="unplugged"):
            next(frames)


def test_the_wait_between_attempts_doubles_up_to_a_limit(monkeypatch, caplog):
    monkeypatch.setattr(live, "FIRST_DELAY", 0.001)
    monkeypatch.setattr(live, "LONGEST_DELAY", 0.004)
    frames = iter([(30.0, lambda: np.zeros(1))])

    def feed():
        yield from islice(frames, 1)
        raise StreamError("gone")

    with LiveSource("camera", feed):
        wait_until(lambda: len(caplog.records) > 4)
    assert [record.args[-1] for record in caplog.records[:4]] == [0.001, 0.002, 0.004, 0.004]


def test_cameras_and_pipelines_go_through_opencv(tmp_path, monkeypatch):
    pipeline = "videotestsrc ! videoconvert ! appsink"
    monkeypatch.setattr(cv2.videoio_registry, "hasBackend", lambda _: False)
    with pytest.raises(InputError, match="no GStreamer"):
        open_live(pipeline)
    video, real_capture, asked = write_video(tmp_path / "a.avi", street()[:1]), cv2.VideoCapture, []
    monkeypatch.setattr(cv2.videoio_registry, "hasBackend", lambda _: True)
    monkeypatch.setattr(cv2, "VideoCapture", lambda *given: asked.append(given[:2]) or real_capture(str(video)))
    for address in (3, "/dev/video2", pipeline):
        with open_live(address, patience=0) as source, pytest.raises(StreamError, match="stopped"):
            for frame, _ in source.frames():
                assert frame.shape == street()[0].shape
    assert asked == [(3,), (2,), (pipeline, cv2.CAP_GSTREAMER)]

"""One connection to a live source. It never ends of itself: where it stops, it raises `StreamError`."""

from collections.abc import Callable, Generator
from functools import partial

import cv2
import numpy as np

from runtime.errors import InputError, StreamError
from runtime.sources.ffmpeg import bgr_converter, open_container
from runtime.sources.protocol import usable_fps

TIMEOUT = 4.0  # seconds of silence after which a stream counts as broken
# The frame rate, and a way to get the frame's pixels. Most frames are dropped, and those need no conversion.
Feed = Generator[tuple[float, Callable[[], np.ndarray]], None, None]


def stream_feed(url: str) -> Feed:
    """Through PyAV, as OpenCV's decoder holds back a frame for each of its threads, and hides the cause of a break."""
    import av

    options = {"rtsp_flags": "prefer_tcp", "analyzeduration": "500000"}
    pixels = bgr_converter()
    try:
        with open_container(url, options=options, timeout=TIMEOUT) as container:
            if container.duration:
                raise InputError(f"{url} is a recording, not a live stream. Download it, and give the file.")
            if not container.streams.video:
                raise InputError(f"{url} has no video.")
            fps = usable_fps(float(container.streams.video[0].guessed_rate or 0))
            for frame in container.decode(video=0):
                yield fps, partial(pixels, frame)
    except av.ExitError:
        raise StreamError(f"nothing came for {TIMEOUT:g} s") from None
    except av.FFmpegError as error:
        raise StreamError(str(error.strerror)) from None  # the error itself holds the URL, password and all
    raise StreamError("the sender closed the stream")


def _capture_feed(capture: cv2.VideoCapture) -> Feed:
    try:
        fps = usable_fps(capture.get(cv2.CAP_PROP_FPS))
        while (read := capture.read())[0]:
            yield fps, partial(np.asarray, read[1])
        raise StreamError("it gives no frames" if capture.isOpened() else "it is absent, or in use")
    finally:
        capture.release()


def camera_feed(device: int | str) -> Feed:
    return _capture_feed(cv2.VideoCapture(device))


def gstreamer_feed(pipeline: str) -> Feed:
    if not cv2.videoio_registry.hasBackend(cv2.CAP_GSTREAMER):
        raise InputError(
            "This OpenCV has no GStreamer, as PyPI's builds lack it. Use JetPack's or your system's OpenCV."
        )
    milliseconds = round(1e3 * TIMEOUT)
    timeouts = [cv2.CAP_PROP_OPEN_TIMEOUT_MSEC, milliseconds, cv2.CAP_PROP_READ_TIMEOUT_MSEC, milliseconds]
    return _capture_feed(cv2.VideoCapture(pipeline, cv2.CAP_GSTREAMER, timeouts))

"""Annotated video that a browser plays, and that is readable up to wherever its writing stopped."""

from fractions import Fraction
from pathlib import Path
from typing import Any

import av
import numpy as np

from runtime.errors import InputError
from runtime.outputs.drawing import draw
from runtime.resize import size_of
from runtime.result import Result

_H264 = ("libx264", {"preset": "superfast", "crf": "23"})
CODECS = {
    **dict.fromkeys((".mp4", ".mov", ".mkv"), _H264),
    ".webm": ("libvpx", {"deadline": "realtime", "cpu-used": "8", "crf": "10", "b": "8M"}),
    ".avi": ("mjpeg", {"qmin": "3", "qmax": "3"}),
}
# A plain MP4 keeps its index at the end, and is nothing without it. In fragments, each second stands alone.
_FRAGMENTED = {"movflags": "frag_keyframe+delay_moov+default_base_moof"}
_BT601 = 6  # the colour space that the conversion uses. Left unsaid, players take HD for BT.709.


class VideoWriter:
    """It leaves the path alone until the first frame."""

    def __init__(self, path: Path, fps: float) -> None:
        if path.suffix.lower() not in CODECS:
            raise InputError(f"Cannot write a video named {path}. End its name with {', '.join(CODECS)}.")
        self._path, self._rate = path, Fraction(fps).limit_denominator(1001)
        self._stream: Any = None
        self._tick, self._last_timestamp, self._elapsed = -1, 0.0, 0.0

    def write(self, index: int, timestamp: float, frame: np.ndarray, result: Result) -> None:
        picture = draw(frame, result)
        try:
            if self._stream is None:
                self._start(*size_of(picture), timestamp)
            # By the timestamps, so that the video keeps real time where a live source dropped frames.
            self._elapsed, self._last_timestamp = self._elapsed + max(0.0, timestamp - self._last_timestamp), timestamp
            self._tick = max(self._tick + 1, round(self._elapsed * self._rate))
            encoded = av.VideoFrame.from_ndarray(picture, "bgr24")  # the encoder brings it to the stream's size
            encoded.pts = self._tick
            self._stream.container.mux(self._stream.encode(encoded))
        except av.FFmpegError as error:
            raise self._failure(error) from error

    def close(self) -> None:
        if self._stream is None:
            return
        try:
            with self._stream.container as container:
                container.mux(self._stream.encode())
        except av.FFmpegError as error:
            raise self._failure(error) from error

    def _start(self, width: int, height: int, timestamp: float) -> None:
        codec, options = CODECS[self._path.suffix.lower()]
        settings = {"flush_packets": "1"} | (_FRAGMENTED if self._path.suffix.lower() in (".mp4", ".mov") else {})
        container = av.open(str(self._path.absolute()), "w", container_options=settings)
        self._stream, self._last_timestamp = container.add_stream(codec, self._rate, options), timestamp
        encoder = self._stream.codec_context
        encoder.width, encoder.height = width + width % 2, height + height % 2  # as 4:2:0 colour needs
        encoder.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        encoder.gop_size, encoder.colorspace = max(1, round(self._rate)), _BT601

    def _failure(self, error: av.FFmpegError) -> InputError:
        return InputError(f"Cannot write {self._path}: {error.strerror}. What was written before plays.")

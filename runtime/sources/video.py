"""A video file, through PyAV. OpenCV gives the same pixels more slowly, and does not tell damage from the end."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from runtime.errors import InputError, StreamError
from runtime.sources.ffmpeg import bgr_converter, open_container
from runtime.sources.protocol import Frames, usable_fps

_SLACK = 0.5  # seconds by which a container may overstate its duration
_LEAD_IN = 10.0  # seconds. In a container without an index, a seek ends on the next key frame and not on the last


class _Reading:
    """One pass over a container. Its frame count is often an estimate, so only the packets tell of damage."""

    def __init__(self, container: Any) -> None:
        self._container, self.video = container, container.streams.video[0]
        self._is_avi, self.duration = container.format.name == "avi", (container.duration or 0) / 1e6
        self.fps = usable_fps(float(self.video.average_rate or self.video.guessed_rate or 0))
        self._stored = self._shown = self._decoded = 0
        self._end, self._from_start = 0.0, True

    def seek(self, seconds: float) -> None:
        self._container.seek(round(seconds / self.video.time_base), stream=self.video)
        self._from_start = False

    def frames(self) -> Iterator[tuple[Any, float]]:
        """Each with its time on the container's clock."""
        seconds = -1 / self.fps
        for frame in self._decode():
            tick = frame.dts if self._is_avi else frame.pts  # AVI stores no times of showing, and FFmpeg guesses badly
            seconds = seconds + 1 / self.fps if tick is None else float(tick * self.video.time_base)
            self._decoded += 1
            yield frame, seconds

    def _decode(self) -> Iterator[Any]:
        import av

        for packet in self._container.demux():
            if packet.pts is not None and packet.time_base:
                self._end = max(self._end, float((packet.pts + (packet.duration or 0)) * packet.time_base))
            if packet.stream is self.video:
                self._stored += bool(packet.size)
                self._shown += bool(packet.size) and not packet.is_discard
                with suppress(av.FFmpegError):  # a damaged packet is passed over, as a player would
                    yield from packet.decode()

    def broke_off(self) -> bool:
        stated = self.video.frames
        if self._from_start and self._decoded < self._shown - 1:
            return True
        if self._is_avi and stated:  # it states a frame for every tick, and stores only those that differ
            return self._end < stated * float(self.video.time_base) - 1e-3
        return self._stored < stated if self._from_start and stated else self._end < self.duration - _SLACK


class VideoFile:
    threads = 0  # that decode; 0 leaves it to FFmpeg

    def __init__(self, path: Path) -> None:
        import av

        self.name, self._path = str(path), str(path.absolute())
        try:
            with open_container(self._path) as container:
                reading = _Reading(container)
                self.fps, self._origin = reading.fps, next(reading.frames())[1]
                self.length: int | None = reading.video.frames or round(reading.duration * self.fps) or None
        except (av.FFmpegError, IndexError, StopIteration):
            raise InputError(
                f"{path} is not a video that FFmpeg can decode. It may be incomplete; try converting it."
            ) from None

    def frames(self, start: int = 0) -> Frames:
        import av

        index, pixels, wanted = start, bgr_converter(), self._origin + (start - 0.5) / self.fps
        with suppress(av.FFmpegError), open_container(self._path) as container:
            reading = _Reading(container)
            reading.video.codec_context.thread_type, reading.video.codec_context.thread_count = "AUTO", self.threads
            if seeks := start > _LEAD_IN * self.fps and reading.duration > 0:
                reading.seek(wanted - _LEAD_IN)
            for count, (frame, seconds) in enumerate(reading.frames()):
                if seconds >= wanted if seeks else count >= start:
                    yield pixels(frame), seconds - self._origin
                    index += 1
            if not reading.broke_off():
                return
        if index < (self.length or 0):
            raise StreamError(
                f"{self.name} is cut short or damaged: only {index} of its {self.length} frames can be read. "
                "Copy it again, or convert the part that plays."
            )

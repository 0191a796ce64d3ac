"""Recorded footage: a video file, or a folder of images."""

from collections.abc import Sequence
from pathlib import Path

import cv2

from runtime.errors import InputError, StreamError
from runtime.images import IMAGE_SUFFIXES, read_image
from runtime.sources.protocol import DEFAULT_FPS, Frames, usable_fps

_SLACK = 0.5  # seconds by which a container may overstate its duration


class ImageSequence:
    def __init__(self, name: str, paths: Sequence[Path]) -> None:
        if not paths:
            raise InputError(f"{name} holds no images ({', '.join(sorted(IMAGE_SUFFIXES))}).")
        self.name, self.paths, self.fps = name, paths, DEFAULT_FPS
        self.length: int | None = len(paths)

    def frames(self, start: int = 0) -> Frames:
        for index in range(start, len(self.paths)):
            yield read_image(self.paths[index]), index / self.fps


def _breaks_off(path: Path, decoded: int | None) -> bool:
    """OpenCV ends alike on damage and at the true end, and its frame count is often an estimate. The packets tell."""
    import av

    stored = shown = 0
    end = 0.0
    try:
        with av.open(str(path)) as container:
            video = container.streams.video[0]
            for packet in container.demux():
                if packet.stream is video and packet.size:
                    stored, shown = stored + 1, shown + (not packet.is_discard)
                if packet.pts is not None and packet.time_base:
                    end = max(end, float((packet.pts + (packet.duration or 0)) * packet.time_base))
            # An AVI file states a frame for every tick, and stores only those that differ.
            stated = video.frames * float(video.time_base or 0) if container.format.name == "avi" else 0
            if video.frames and not stated:
                cut_short = stored < video.frames
            else:
                cut_short = end < (stated - 1e-3 if stated else (container.duration or 0) / av.time_base - _SLACK)
    except av.FFmpegError:
        return True
    return cut_short or (decoded is not None and decoded < shown - 1)


class VideoFile:
    def __init__(self, path: Path) -> None:
        self.name, self._path = str(path), path.absolute()
        capture = self._open()
        self.fps, count = usable_fps(capture.get(cv2.CAP_PROP_FPS)), int(capture.get(cv2.CAP_PROP_FRAME_COUNT))
        readable = capture.grab()
        capture.release()
        if not readable:
            raise InputError(f"{path} is not a video that OpenCV can decode. It may be incomplete; try converting it.")
        self.length: int | None = count if count > 0 else None

    def _open(self) -> cv2.VideoCapture:
        capture = cv2.VideoCapture(str(self._path))
        capture.set(cv2.CAP_PROP_ORIENTATION_AUTO, 1)  # phones store portrait video on its side, with a tag
        return capture

    def frames(self, start: int = 0) -> Frames:
        capture, index = self._open(), start
        try:
            if start:
                capture.set(cv2.CAP_PROP_POS_FRAMES, start)
            while (read := capture.read())[0]:
                yield read[1], capture.get(cv2.CAP_PROP_POS_MSEC) / 1e3 or index / self.fps
                index += 1
        finally:
            capture.release()
        # A seek lands by time, so after one the count of decoded frames proves nothing.
        if index < (self.length or 0) and _breaks_off(self._path, None if start else index):
            raise StreamError(
                f"{self.name} is cut short or damaged: only {index} of its {self.length} frames can be read. "
                "Copy it again, or convert the part that plays."
            )

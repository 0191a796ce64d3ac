"""Where frames come from: a video file, a folder of images or a camera."""

import logging
import math
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Protocol

import cv2
import numpy as np

from runtime.errors import InputError
from runtime.images import IMAGE_SUFFIXES, list_images, read_image

logger = logging.getLogger("edgetrack")
DEFAULT_FPS = 25.0  # for sources that state none


class Source(Protocol):
    name: str
    fps: float
    length: int | None  # None if endless; for a video it is the container's claim

    def frames(self, start: int = 0) -> Iterator[tuple[np.ndarray, float]]:
        """BGR frames with their timestamps in seconds."""


class ImageSequence:
    def __init__(self, name: str, paths: Sequence[Path]) -> None:
        if not paths:
            raise InputError(f"{name} holds no images ({', '.join(sorted(IMAGE_SUFFIXES))}).")
        self.name, self.paths, self.fps = name, paths, DEFAULT_FPS
        self.length: int | None = len(paths)

    def frames(self, start: int = 0) -> Iterator[tuple[np.ndarray, float]]:
        for index in range(start, len(self.paths)):
            yield read_image(self.paths[index]), index / self.fps


def _stated_fps(capture: cv2.VideoCapture) -> float:
    fps = capture.get(cv2.CAP_PROP_FPS)
    return fps if math.isfinite(fps) and fps > 0 else DEFAULT_FPS


class VideoFile:
    def __init__(self, path: Path) -> None:
        self.name, self._path = str(path), path.absolute()
        capture = cv2.VideoCapture(str(self._path))
        self.fps, count = _stated_fps(capture), int(capture.get(cv2.CAP_PROP_FRAME_COUNT))
        readable = capture.grab()
        capture.release()
        if not readable:
            raise InputError(f"{path} is not a video that OpenCV can decode. It may be incomplete; try converting it.")
        self.length: int | None = count if count > 0 else None

    def frames(self, start: int = 0) -> Iterator[tuple[np.ndarray, float]]:
        capture = cv2.VideoCapture(str(self._path))
        try:
            if start:
                capture.set(cv2.CAP_PROP_POS_FRAMES, start)
            index, timestamp = start, start / self.fps
            while (read := capture.read())[0]:
                timestamp = capture.get(cv2.CAP_PROP_POS_MSEC) / 1e3 or index / self.fps
                yield read[1], timestamp
                index += 1
            # The stated length is an estimate in some containers, so a shortfall alone does not prove damage.
            if self.length and max(index, timestamp * self.fps) < 0.95 * self.length - 2:
                logger.warning(
                    "%s ended at frame %d of a stated %d. It may be cut short.", self.name, index, self.length
                )
        finally:
            capture.release()


class Camera:
    def __init__(self, index: int) -> None:
        self.name = f"camera {index}"
        self.length: int | None = None
        self._capture = cv2.VideoCapture(index)
        if not self._capture.isOpened():
            raise InputError(f"Cannot open {self.name}. Check that it is connected and that nothing else is using it.")
        self.fps = _stated_fps(self._capture)

    def frames(self, start: int = 0) -> Iterator[tuple[np.ndarray, float]]:
        try:
            while (read := self._capture.read())[0]:
                yield read[1], time.monotonic()
            raise InputError(f"{self.name} stopped giving frames. Check its connection.")
        finally:
            self._capture.release()


def open_source(source: str | Path) -> Source:
    """A video, an image or a folder of images by its path, or a camera by its number or as /dev/videoN."""
    path = Path(source).expanduser()
    if path.is_dir():
        return ImageSequence(str(path), list_images(path))
    if path.is_file():
        return ImageSequence(str(path), [path]) if path.suffix.lower() in IMAGE_SUFFIXES else VideoFile(path)
    number = str(source).removeprefix("/dev/video")
    if number.isdecimal() and len(number) < 4:
        return Camera(int(number))
    raise InputError(f"There is no file or folder at {source}. Give a video, a folder of images or a camera's number.")

"""The files that `edgetrack run` writes."""

import json
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from runtime.drawing import draw
from runtime.errors import InputError
from runtime.resize import size_of
from runtime.result import Result

VIDEO_CODECS = {".mp4": "mp4v", ".mov": "mp4v", ".mkv": "mp4v", ".avi": "MJPG"}


def run_lengths(mask: np.ndarray, box: np.ndarray) -> dict[str, Any]:
    """COCO's uncompressed encoding: runs down the columns, zeros first. Only the columns of `box` are read."""
    height, width = mask.shape
    left, right = int(box[0]), int(box[2])
    pixels = np.concatenate([[False], cv2.transpose(mask[:, left:right].view(np.uint8)).view(bool).ravel(), [False]])
    changes = np.flatnonzero(pixels[1:] != pixels[:-1]) + left * height
    counts = np.diff(np.concatenate([[0], changes, [height * width]]))
    return {"size": [height, width], "counts": np.trim_zeros(counts, "b").tolist()}


class JsonLinesWriter:
    """One line a frame, flushed at once so that another program can follow the file."""

    def __init__(self, path: Path) -> None:
        self._file = path.open("w", encoding="utf-8", buffering=1)

    def write(self, index: int, timestamp: float, frame: np.ndarray, result: Result) -> None:
        objects = [
            {
                "id": int(result.ids[row]),
                "label": result.labels[row],
                "score": round(float(result.scores[row]), 4),
                "xywh": result.xywh[row].astype(float).round(2).tolist(),
                "lost": bool(result.lost[row]),
                "age": int(result.age[row]),
                "mask": None if result.masks is None else run_lengths(result.masks[row], result.xyxy[row]),
            }
            for row in range(len(result))
        ]
        record = {"frame": index, "time": round(timestamp, 4), "reused": result.reused, "objects": objects}
        self._file.write(json.dumps(record, separators=(",", ":")) + "\n")

    def close(self) -> None:
        self._file.close()


class VideoWriter:
    def __init__(self, path: Path, fps: float) -> None:
        if path.suffix.lower() not in VIDEO_CODECS:
            raise InputError(f"Cannot write a video named {path}. End its name with {', '.join(VIDEO_CODECS)}.")
        self._path, self._fps = path, fps
        self._writer = cv2.VideoWriter()
        self._size = (0, 0)

    def write(self, index: int, timestamp: float, frame: np.ndarray, result: Result) -> None:
        if not self._writer.isOpened():
            self._size = size_of(frame)
            codec = cv2.VideoWriter.fourcc(*VIDEO_CODECS[self._path.suffix.lower()])
            if not self._writer.open(str(self._path.absolute()), codec, self._fps, self._size):
                raise InputError(f"Cannot write {self._path}. Check the folder's permissions and the frame's size.")
        # OpenCV silently drops a frame whose size is not the first one's.
        self._writer.write(cv2.resize(draw(frame, result), self._size))

    def close(self) -> None:
        self._writer.release()

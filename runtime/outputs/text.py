"""Results as text: JSON Lines, and the MOT Challenge's rows."""

import json
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from runtime.errors import InputError
from runtime.result import Result


def run_lengths(mask: np.ndarray, box: np.ndarray) -> dict[str, Any]:
    """COCO's uncompressed encoding: runs down the columns, zeros first. Only the columns of `box` are read."""
    height, width = mask.shape
    left, right = int(box[0]), int(box[2])
    pixels = np.concatenate([[False], cv2.transpose(mask[:, left:right].view(np.uint8)).view(bool).ravel(), [False]])
    changes = np.flatnonzero(pixels[1:] != pixels[:-1]) + left * height
    counts = np.diff(np.concatenate([[0], changes, [height * width]]))
    return {"size": [height, width], "counts": np.trim_zeros(counts, "b").tolist()}


class _TextWriter:
    """Each frame is written at once, so that another program can follow the file, and whole or not at all."""

    def __init__(self, path: Path) -> None:
        self._path, self._file, self._length = path, path.open("wb", buffering=0), 0

    def write(self, index: int, timestamp: float, frame: np.ndarray, result: Result) -> None:
        content, written = self._text(index, timestamp, result).encode(), 0
        try:
            while written < len(content):
                written += self._file.write(content[written:])
        except OSError as error:
            if self._path.is_file():
                self._file.truncate(self._length)
            raise InputError(f"Cannot write {self._path}: {error.strerror}. It ends before frame {index}.") from error
        self._length += written

    def close(self) -> None:
        self._file.close()

    def _text(self, index: int, timestamp: float, result: Result) -> str:
        raise NotImplementedError


class MotWriter(_TextWriter):
    """The format counts frames and pixels from 1. It cannot say "lost", so a lost target has no row."""

    def _text(self, index: int, timestamp: float, result: Result) -> str:
        rows = zip(result.ids.tolist(), result.xywh.tolist(), result.scores.tolist(), result.lost, strict=True)
        return "".join(
            f"{index + 1},{track},{x + 1:.2f},{y + 1:.2f},{width:.2f},{height:.2f},{score:.4f},-1,-1,-1\n"
            for track, (x, y, width, height), score, lost in rows
            if not lost
        )


class JsonLinesWriter(_TextWriter):
    def _text(self, index: int, timestamp: float, result: Result) -> str:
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
        return json.dumps(record, separators=(",", ":")) + "\n"

"""Square crops around a target. Places are continuous: pixel i covers i to i + 1."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

ALIASING_BELOW = 0.45  # crop pixels to a frame pixel
_IDENTITY = np.eye(2)


def warp(frame: np.ndarray, linear: np.ndarray, source: np.ndarray, place: np.ndarray, side: int) -> np.ndarray:
    """An RGB crop of a BGR frame under a 2 x 2 map, with `source` at `place`. Its cost does not grow with the frame."""
    fine = 2 if math.hypot(*linear[0]) < ALIASING_BELOW else 1
    matrix = np.column_stack([fine * linear, fine * (place - linear @ (source - 0.5)) - 0.5])
    crop = cv2.warpAffine(frame, matrix, (fine * side, fine * side), borderMode=cv2.BORDER_REPLICATE)
    return cv2.cvtColor(cv2.resize(crop, (side, side)) if fine > 1 else crop, cv2.COLOR_BGR2RGB)


@dataclass(frozen=True)
class Window:
    centre: np.ndarray  # in the frame
    zoom: float  # crop pixels to a frame pixel
    side: int

    def cut(self, frame: np.ndarray, turn: np.ndarray = _IDENTITY) -> np.ndarray:
        """[1, side, side, 3]"""
        return warp(frame, self.zoom * turn, self.centre, np.full(2, self.side / 2), self.side)[None]

    def to_crop(self, point: np.ndarray) -> np.ndarray:
        return (point - self.centre) * self.zoom + self.side / 2

    def to_frame(self, point: np.ndarray) -> np.ndarray:
        return (point - self.side / 2) / self.zoom + self.centre

    def box(self, centre: np.ndarray, size: np.ndarray) -> np.ndarray:
        """A place and size in the frame, as a graph takes them: x, y, width and height in the crop."""
        return np.concatenate([self.to_crop(centre - size / 2), size * self.zoom], dtype=np.float32)

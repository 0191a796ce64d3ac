"""The gate for boxes: finds the patch that the network last vouched for, by correlation on a small grey crop."""

import cv2
import numpy as np

from runtime.box.crops import Window
from runtime.box.peaks import summit

TARGET_SIDE = 28  # pixels, of a square with the target's area
CROP_SIDE = 72
LONGEST_SIDE = 48
FLAT_BELOW = 3.0  # a patch with less deviation matches anything
FOLLOW_ABOVE = 0.6  # a patch less alike than this does not say where the target went


def _grey(frame: np.ndarray, window: Window) -> np.ndarray:
    return cv2.cvtColor(window.cut(frame)[0], cv2.COLOR_RGB2GRAY)


class Follower:
    def __init__(self, frame: np.ndarray, centre: np.ndarray, size: np.ndarray) -> None:
        self._zoom = min(TARGET_SIDE / float(np.sqrt(size[0] * size[1])), LONGEST_SIDE / float(size.max()))
        width, height = (max(3, round(each * self._zoom / 2)) for each in size.tolist())  # halves
        side = max(width, height)
        square = _grey(frame, Window(centre, self._zoom, 2 * side))
        self._patch = square[side - height : side + height, side - width : side + width]
        self._deviation = cv2.meanStdDev(self._patch)[1].item()

    def find_within(self, frame: np.ndarray, expected: np.ndarray, distance: float) -> tuple[np.ndarray, float]:
        """As `find`, in a square that reaches so many of the frame's pixels to each side."""
        return self.find(frame, expected, TARGET_SIDE + round(2 * distance * self._zoom))

    def find(self, frame: np.ndarray, expected: np.ndarray, side: int = CROP_SIDE) -> tuple[np.ndarray, float]:
        """The patch's centre near `expected`, and how alike the two look, from 0 to 1."""
        if self._deviation < FLAT_BELOW:
            return expected, 0.0
        scores = cv2.matchTemplate(_grey(frame, Window(expected, self._zoom, side)), self._patch, cv2.TM_CCOEFF_NORMED)
        _, best, _, (column, row) = cv2.minMaxLoc(scores)
        place = np.array([summit(scores[row], column), summit(scores[:, column], row)])
        return expected + (place - (np.array(scores.shape[::-1]) - 1) / 2) / self._zoom, max(0.0, best)

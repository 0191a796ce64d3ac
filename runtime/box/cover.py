"""A covered lens gives a dark frame full of sensor noise, which costs as much to search as a street does."""

import cv2
import numpy as np

from runtime.scene_change import NOTICEABLE

DARK = 1 / 3  # of the light that the target was tracked in, so that footage which is always dim is still searched
CELL = 6  # pixels: noise averages out in one, and the smallest target does not
SPARSE = 16  # one pixel in this many, each way, gives the mean


def is_covered(frame: np.ndarray, usual_light: float) -> bool:
    """Whether a frame has gone dark, and nothing stands out in it. Light is the sum of the channels' means."""
    rows, columns = frame.shape[0] // CELL, frame.shape[1] // CELL
    if not rows * columns or sum(cv2.mean(frame[::SPARSE, ::SPARSE])) > DARK * usual_light:
        return False
    cells = cv2.resize(frame[: rows * CELL, : columns * CELL], (columns, rows), interpolation=cv2.INTER_AREA)
    return bool(cv2.absdiff(cells, np.array(cv2.mean(cells))).max() <= NOTICEABLE)

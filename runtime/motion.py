"""Dense motion from the last computed frame to the present one, measured on thumbnails."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

COLOUR_CODES = 16**3
PARTS = 4  # the view is judged in this many parts each way
CORNER_SHIFT = 0.4  # canvas pixels


@dataclass(eq=False)
class Thumbnail:
    """A frame on the canvas, with the smaller forms that are made from it on first use."""

    canvas: np.ndarray  # RGB uint8

    @cached_property
    def grey(self) -> np.ndarray:
        return cv2.cvtColor(self.canvas, cv2.COLOR_RGB2GRAY)

    @cached_property
    def small(self) -> np.ndarray:
        return halve(self.canvas)

    @cached_property
    def corners(self) -> np.ndarray:
        """[N, 2]: x and y of well-spread points at which motion can be measured."""
        found = cv2.goodFeaturesToTrack(halve(self.grey), maxCorners=100, qualityLevel=0.01, minDistance=8)
        return np.zeros((0, 2), int) if found is None else 2 * found.reshape(-1, 2).astype(int)

    @cached_property
    def colour_codes(self) -> np.ndarray:
        """[H, W]: each pixel's colour at four bits a channel."""
        return cv2.transform((self.canvas >> 4).astype(np.uint16), np.array([[256, 16, 1]]))


def halve(image: np.ndarray) -> np.ndarray:
    return cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2))


class Motion:
    """For each pixel of the present frame, where it was in the key frame.

    Flow is measured between neighbouring frames, where it is reliable, and chained back to the key frame.
    """

    def __init__(self, width: int, height: int) -> None:
        self._flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._flow.setFinestScale(1)
        self._grid = np.dstack(np.meshgrid(np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32)))
        self._key = self._previous = Thumbnail(np.zeros((height, width, 3), np.uint8))
        self._total: np.ndarray | None = None  # [H, W, 2] displacement; None while nothing has moved
        self._sources = self._grid

    def restart(self, key: Thumbnail) -> None:
        self._key = self._previous = key
        self._total, self._sources = None, self._grid

    def advance(self, current: Thumbnail) -> np.ndarray:
        """Takes in the next frame. Returns the one before it, in grey, moved to match it as well as flow can."""
        step = self._flow.calc(current.grey, self._previous.grey, None)  # type: ignore[call-overload]
        places = self._grid + step
        matched = _sample(self._previous.grey, places)
        self._total = step if self._total is None else step + _sample(self._total, places)
        self._previous, self._sources = current, self._grid + self._total
        return matched

    def carry(self, image: np.ndarray) -> np.ndarray:
        """A canvas-sized image of the key frame, moved to the present."""
        return _sample(image, self._sources)

    def camera_moves(self) -> bool:
        """True only on evidence: corners have moved in most parts of the view. Flow on flat ground is noise."""
        if self._total is None:
            return False
        x, y = self._key.corners.T
        moved = np.abs(self._total[y, x]).sum(-1) > CORNER_SHIFT
        parts = PARTS * y // self._total.shape[0] * PARTS + PARTS * x // self._total.shape[1]
        moved_share = np.bincount(parts, moved) / np.maximum(np.bincount(parts), 1)
        return bool(np.count_nonzero(moved_share > 0.5) > PARTS**2 / 2)


def _sample(image: np.ndarray, places: np.ndarray) -> np.ndarray:
    return cv2.remap(image, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)  # type: ignore[call-overload]

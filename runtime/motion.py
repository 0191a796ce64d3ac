"""Dense motion from the last computed frame to the present one, measured on thumbnails."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from runtime.boxes import grown

COLOUR_CODES = 16**3
PARTS = 4  # the view is judged in this many parts each way
CORNER_SHIFT = 0.4  # small pixels, as are the next two
MARGIN, SMALLEST_REGION = 12, 28  # around what changed; with less, DIS has no coarse level to start from
PATCH_STRIDE = 6  # small pixels. The preset's 4 takes twice as long, and carries masks no better
SENSOR_NOISE = 6  # grey levels, over a few pixels: one flickering speck must not widen the search


@dataclass(eq=False)
class Thumbnail:
    """A frame on the canvas, with the smaller forms that are made from it on first use."""

    canvas: np.ndarray  # RGB uint8

    @cached_property
    def small(self) -> np.ndarray:
        return halve(self.canvas)

    @cached_property
    def grey(self) -> np.ndarray:
        """Of the small size."""
        return cv2.cvtColor(self.small, cv2.COLOR_RGB2GRAY)

    @cached_property
    def light(self) -> np.ndarray:
        """The mean of each channel."""
        return np.array(cv2.mean(self.small)[:3])

    @cached_property
    def corners(self) -> np.ndarray:
        """[N, 2]: x and y of well-spread points at which motion can be measured."""
        found = cv2.goodFeaturesToTrack(self.grey, maxCorners=100, qualityLevel=0.01, minDistance=8)
        return np.zeros((0, 2), int) if found is None else found.reshape(-1, 2).astype(int)

    @cached_property
    def colour_codes(self) -> np.ndarray:
        """[H, W]: each canvas pixel's colour at four bits a channel."""
        return cv2.transform((self.canvas >> 4).astype(np.uint16), np.array([[256, 16, 1]]))


def halve(image: np.ndarray) -> np.ndarray:
    return cv2.resize(image, (image.shape[1] // 2, image.shape[0] // 2))


def _grid(height: int, width: int) -> np.ndarray:
    return np.dstack(np.meshgrid(np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32)))


def _widened(start: int, length: int, limit: int) -> slice:
    margin = max(MARGIN, SMALLEST_REGION - length)
    return slice(max(0, start - margin), min(limit, start + length + margin))


class Flow:
    """Optical flow between small thumbnails. It keeps its last answer, which a second `Motion` may ask for."""

    def __init__(self, width: int, height: int) -> None:
        """The size is the canvas's."""
        self.canvas_grid, self.grid = _grid(height, width), _grid(height // 2, width // 2)
        self._search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        self._search.setFinestScale(0)
        self._search.setPatchStride(PATCH_STRIDE)
        self._pair: tuple[Thumbnail, Thumbnail] | None = None
        self._step = np.zeros_like(self.grid)

    def between(self, previous: Thumbnail, current: Thumbnail) -> np.ndarray:
        """[h, w, 2]: from each pixel of `current` to its place in `previous`. Only what changed is searched."""
        if self._pair != (previous, current):
            changed = cv2.blur(cv2.absdiff(previous.grey, current.grey), (3, 3)) > SENSOR_NOISE
            left, top, width, height = cv2.boundingRect(changed.view(np.uint8))
            self._pair, self._step = (previous, current), np.zeros_like(self.grid)
            if width:
                region = _widened(top, height, changed.shape[0]), _widened(left, width, changed.shape[1])
                after, before = (np.ascontiguousarray(each.grey[region]) for each in (current, previous))
                self._step[region] = self._search.calc(after, before, None)  # type: ignore[call-overload]
        return self._step


class Motion:
    """For each pixel of the present frame, where it was in the key frame.

    Flow is measured between neighbouring frames, where it is reliable, and chained back to the key frame.
    """

    def __init__(self, flow: Flow, key: Thumbnail) -> None:
        self._flow, self.key, self.latest = flow, key, key
        self._total = np.zeros_like(flow.grid)  # the displacement, in small pixels
        self._aligned: np.ndarray | None = None
        self._on_canvas: tuple[np.ndarray, int] | None = None  # each pixel's old place, and the farthest move

    def advance(self, current: Thumbnail) -> np.ndarray:
        """Takes in the next frame. Returns the one before it, in grey, moved to match it as well as flow can."""
        step = self._flow.between(self.latest, current)
        places = self._flow.grid + step
        matched = _sample(self.latest.grey, places)
        self._total = step if self.latest is self.key else step + _sample(self._total, places)
        self.latest, self._on_canvas, self._aligned = current, None, None
        return matched

    def aligned_key(self) -> np.ndarray:
        """The key frame's small thumbnail, moved to the present."""
        if self._aligned is None:
            self._aligned = _sample(self.key.small, self._flow.grid + self._total)
        return self._aligned

    def carry(self, plane: np.ndarray) -> np.ndarray:
        """A canvas-sized map of the key frame, moved to the present. Only what can be other than 0 is worked on."""
        if self._on_canvas is None:
            places = cv2.scaleAdd(cv2.resize(self._total, plane.shape[::-1]), 2, self._flow.canvas_grid)
            self._on_canvas = places, 2 + int(2 * cv2.norm(self._total, cv2.NORM_INF))
        (places, reach), carried = self._on_canvas, np.zeros_like(plane)
        left, top, width, height = cv2.boundingRect(plane)
        region = grown((left, top, left + width, top + height), reach)
        carried[region] = _sample(plane, places[region])
        return carried

    def was_in_view(self) -> np.ndarray:
        """[h, w] bool: the small pixels that the key frame shows too."""
        height, width = self._total.shape[:2]
        return cv2.inRange(self._flow.grid + self._total, (-1, -1), (width, height)) > 0  # type: ignore[call-overload]

    def camera_moves(self) -> bool:
        """True only on evidence: corners have moved in most parts of the view. Flow on flat ground is noise."""
        x, y = self.key.corners.T
        moved = np.abs(self._total[y, x]).sum(-1) > CORNER_SHIFT
        parts = PARTS * y // self._total.shape[0] * PARTS + PARTS * x // self._total.shape[1]
        moved_share = np.bincount(parts, moved) / np.maximum(np.bincount(parts), 1)
        return bool(np.count_nonzero(moved_share > 0.5) > PARTS**2 / 2)


def _sample(image: np.ndarray, places: np.ndarray) -> np.ndarray:
    return cv2.remap(image, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)  # type: ignore[call-overload]

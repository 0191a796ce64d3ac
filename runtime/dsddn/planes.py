"""Masks as the pipeline holds them: one uint8 plane of logits per object, on a canvas half the input's size.

A plane can be warped and enlarged like an image, and its edge stays smooth at any frame size.
"""

from functools import cached_property

import cv2
import numpy as np

from runtime.resize import Size, size_of

CANVAS_REDUCTION = 2
EDGE = 127  # a pixel above this is inside
PER_LOGIT = 16
PROBABILITY = (1 / (1 + np.exp((EDGE + 0.5 - np.arange(256)) / PER_LOGIT))).astype(np.float32)  # of each plane value


def canvas_size(input_size: Size) -> Size:
    return input_size[0] // CANVAS_REDUCTION, input_size[1] // CANVAS_REDUCTION


def from_logits(logits: np.ndarray) -> np.ndarray:
    return np.clip(logits * PER_LOGIT + (EDGE + 1), 0, 255).astype(np.uint8)


def paste(logits: np.ndarray, window: np.ndarray, input_size: Size) -> np.ndarray:
    """The mask head's square of logits, and its window (left, top, width, height) in input pixels, to a plane."""
    corner, step = window[:2] / CANVAS_REDUCTION, window[2:] / CANVAS_REDUCTION / len(logits)
    placement = np.column_stack([np.diag(step), corner + step / 2 - 0.5])
    return cv2.warpAffine(from_logits(logits), placement, canvas_size(input_size))


def compete(planes: list[np.ndarray]) -> list[np.ndarray]:
    """Equation 13's softmax over queries, as a decision: a pixel stays inside only its highest plane."""
    if len(planes) < 2:
        return planes
    best = second = np.full_like(planes[0], EDGE)
    for plane in planes:
        best, second = np.maximum(best, plane), np.maximum(second, np.minimum(best, plane))
    # The winner loses the runner-up's excess over the edge, and the others lose the winner's.
    both = best - np.uint8(EDGE) + second  # it may wrap, and then wraps back
    return [cv2.subtract(plane, both - np.maximum(plane, second)) for plane in planes]


class Outline:
    """The inside of a plane, cut to its box, for quick comparisons."""

    def __init__(self, plane: np.ndarray) -> None:
        inside = plane > EDGE
        self.left, self.top, width, height = cv2.boundingRect(inside.view(np.uint8))
        self.right, self.bottom = self.left + width, self.top + height
        self.inside = inside
        self.area = int(np.count_nonzero(inside[self.top : self.bottom, self.left : self.right]))

    @property
    def box(self) -> tuple[int, int, int, int]:
        return self.left, self.top, self.right, self.bottom

    def overlap(self, other: "Outline") -> int:
        rows = slice(max(self.top, other.top), min(self.bottom, other.bottom))
        columns = slice(max(self.left, other.left), min(self.right, other.right))
        return int(np.count_nonzero(self.inside[rows, columns] & other.inside[rows, columns]))

    def iou(self, other: "Outline") -> float:
        shared = self.overlap(other)
        return shared / max(1, self.area + other.area - shared)


class PlaneGeometry:
    """Enlarges planes to the frame's size, each only inside its own box."""

    def __init__(self, planes: list[np.ndarray], frame_size: Size) -> None:
        self._planes, self._frame_size = planes, frame_size

    @cached_property
    def _patches(self) -> list[tuple[int, int, np.ndarray]]:
        return [self._enlarge(plane) for plane in self._planes]

    def _enlarge(self, plane: np.ndarray) -> tuple[int, int, np.ndarray]:
        """The left, top and pixels of the object's mask in the frame."""
        scale = np.divide(self._frame_size, size_of(plane))
        outline = Outline(plane)
        start = np.maximum(np.floor((np.array(outline.box[:2]) - 1) * scale), 0).astype(int)
        stop = np.minimum(np.ceil((np.array(outline.box[2:]) + 1) * scale), self._frame_size).astype(int)
        placement = np.column_stack([np.diag(scale), (scale - 1) / 2 - start])
        values = cv2.warpAffine(plane, placement, (stop - start).tolist(), borderMode=cv2.BORDER_REPLICATE)
        inside = values > EDGE
        if not inside.any():  # an object smaller than a pixel of the frame keeps one
            inside.flat[values.argmax()] = True
        left, top, width, height = cv2.boundingRect(inside.view(np.uint8))
        return start[0] + left, start[1] + top, inside[top : top + height, left : left + width]

    def boxes(self) -> np.ndarray:
        corners = [(left, top, left + patch.shape[1], top + patch.shape[0]) for left, top, patch in self._patches]
        return np.array(corners, np.float32).reshape(-1, 4)

    def masks(self) -> np.ndarray:
        masks = np.zeros((len(self._planes), *self._frame_size[::-1]), bool)
        for mask, (left, top, patch) in zip(masks, self._patches, strict=True):
            mask[top : top + patch.shape[0], left : left + patch.shape[1]] = patch
        return masks

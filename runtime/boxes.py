"""Box arithmetic. Boxes are rows of left, top, right, bottom."""

from collections.abc import Iterable

import numpy as np


def _area(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., 2:] - boxes[..., :2]).prod(-1)


def shared_area(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return (np.minimum(first[..., 2:], second[..., 2:]) - np.maximum(first[..., :2], second[..., :2])).clip(0).prod(-1)


def paired_iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Row by row."""
    shared = shared_area(first, second)
    return shared / np.maximum(_area(first) + _area(second) - shared, 1e-9)


def box_iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """[len(first), len(second)]"""
    return paired_iou(first.reshape(-1, 1, 4), second.reshape(1, -1, 4))


def box_nesting(first: np.ndarray, second: np.ndarray) -> float:
    """The share of the smaller of two boxes that lies in the other."""
    return float(shared_area(first, second) / max(np.minimum(_area(first), _area(second)), 1e-9))


def corners(centred: np.ndarray) -> np.ndarray:
    """From rows of centre x, centre y, width, height."""
    return np.hstack([centred[:, :2] - centred[:, 2:] / 2, centred[:, :2] + centred[:, 2:] / 2])


def from_xywh(boxes: np.ndarray) -> np.ndarray:
    return np.concatenate([boxes[..., :2], boxes[..., :2] + boxes[..., 2:]], -1)


def grown(box: Iterable[int], margin: int) -> tuple[slice, slice]:
    """An image's rows and columns in a box and a margin around it."""
    left, top, right, bottom = box
    return slice(max(0, top - margin), bottom + margin), slice(max(0, left - margin), right + margin)

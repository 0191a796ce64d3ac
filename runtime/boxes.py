"""Box arithmetic. Boxes are rows of left, top, right, bottom."""

import numpy as np


def box_iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """[len(first), len(second)]"""
    first, second = first.reshape(-1, 1, 4), second.reshape(1, -1, 4)
    shared = (
        (np.minimum(first[..., 2:], second[..., 2:]) - np.maximum(first[..., :2], second[..., :2])).clip(0).prod(-1)
    )
    areas = (first[..., 2:] - first[..., :2]).prod(-1) + (second[..., 2:] - second[..., :2]).prod(-1)
    return shared / np.maximum(areas - shared, 1e-9)


def corners(centred: np.ndarray) -> np.ndarray:
    """From rows of centre x, centre y, width, height."""
    return np.hstack([centred[:, :2] - centred[:, 2:] / 2, centred[:, :2] + centred[:, 2:] / 2])

"""The boxes that users give, and the bounds that a tracked box keeps."""

import math

import numpy as np

from runtime.errors import InputError

SMALLEST_SIDE = 6.0  # pixels
THINNEST = 8.0  # the greatest aspect ratio


def checked_box(box: object, frame_size: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The centre and size of the part of a user's x, y, width and height that is in the frame."""
    try:
        values = np.array(box, float).reshape(4)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"A box must be four numbers, x, y, width and height, not {box!r}.") from None
    if not np.isfinite(values).all() or (values[2:] <= 0).any():
        raise InputError(f"A box needs finite numbers and a width and height above 0, not {values.tolist()}.")
    if (values[:2] < 1).all() and (values[2:] < 1).all() and (values[:2] >= 0).all():
        raise InputError(f"The box {values.tolist()} is less than a pixel. Give it in pixels, not as fractions.")
    with np.errstate(over="ignore"):
        start, end = values[:2].clip(0, frame_size), (values[:2] + values[2:]).clip(0, frame_size)
    if (end - start < 1e-3).any():
        width, height = frame_size.astype(int)
        raise InputError(f"The box {values.tolist()} (x, y, width, height) is outside the {width} x {height} frame.")
    return (start + end) / 2, end - start


def trackable(size: np.ndarray) -> np.ndarray:
    """The size, grown where it is too small or too thin for a network to see."""
    return np.maximum(size, max(SMALLEST_SIDE, size.max() / THINNEST))


def bounded(centre: np.ndarray, size: np.ndarray, frame_size: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return np.minimum(np.maximum(centre, 0), frame_size), trackable(np.minimum(size, frame_size))


def corners_in(centre: np.ndarray, size: np.ndarray, frame_size: np.ndarray) -> np.ndarray:
    return np.concatenate([np.maximum(centre - size / 2, 0), np.minimum(centre + size / 2, frame_size)])


def is_at_edge(centre: np.ndarray, size: np.ndarray, frame_size: np.ndarray) -> bool:
    return bool((np.minimum(centre, frame_size - centre) < size / 2).any())


def is_far(first: np.ndarray, second: np.ndarray, size: np.ndarray, sides: float) -> bool:
    """Whether two places are more than so many sides of a target of this size apart."""
    return math.dist(first, second) > sides * math.sqrt(size[0] * size[1])

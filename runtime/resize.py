"""Resizing frames for a network. Sizes are (width, height)."""

import cv2
import numpy as np

Size = tuple[int, int]
IN_ONE_STEP = 2.7  # the most reduction. Up to here, interpolation still reads most pixels


def size_of(image: np.ndarray) -> Size:
    return image.shape[1], image.shape[0]


def shrink(image: np.ndarray, size: Size) -> np.ndarray:
    """Resizes with little aliasing, at a cost that does not grow with the image."""
    if max(image.shape[1] / size[0], image.shape[0] / size[1]) > IN_ONE_STEP:
        image = cv2.resize(image, (min(image.shape[1], 2 * size[0]), min(image.shape[0], 2 * size[1])))
    return cv2.resize(image, size)  # at exactly half size, linear interpolation averages 2 x 2 blocks


def fit(frame: np.ndarray, size: Size) -> np.ndarray:
    """A BGR frame to a new RGB image of exactly `size`.

    It is stretched, not padded: DETR hardly minds distortion, but loses two thirds of its precision to padding.
    """
    return cv2.cvtColor(shrink(frame, size), cv2.COLOR_BGR2RGB)

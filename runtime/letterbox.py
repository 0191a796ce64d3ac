"""Fitting a frame of any size into a graph's fixed input, without distorting it."""

from dataclasses import dataclass

import cv2
import numpy as np

PADDING_RGB = (124, 116, 104)  # ImageNet's mean, which normalises to zero


def shrink(image: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """Resizes to (width, height) with little aliasing, at a cost that does not grow with the image."""
    if image.shape[1] > 2 * size[0]:
        image = cv2.resize(image, (2 * size[0], 2 * size[1]))
    return cv2.resize(image, size)  # at exactly half size, linear interpolation averages 2 x 2 blocks


@dataclass(frozen=True)
class Letterbox:
    """The frame fills the top left of the input; padding fills the rest. Sizes are (width, height)."""

    frame: tuple[int, int]
    padded: tuple[int, int]

    @property
    def content(self) -> tuple[int, int]:
        """The frame's size inside the input. Even, so that it halves exactly."""
        scale = min(self.padded[0] / self.frame[0], self.padded[1] / self.frame[1])
        width, height = (max(2, 2 * round(side * scale / 2)) for side in self.frame)
        return width, height

    def fit(self, frame: np.ndarray, reduction: int = 1) -> np.ndarray:
        """A BGR frame to a new RGB image, `reduction` times smaller than the input."""
        width, height = (side // reduction for side in self.content)
        image = cv2.cvtColor(shrink(frame, (width, height)), cv2.COLOR_BGR2RGB)
        right, bottom = self.padded[0] // reduction - width, self.padded[1] // reduction - height
        if not right and not bottom:
            return image
        return cv2.copyMakeBorder(image, 0, bottom, 0, right, cv2.BORDER_CONSTANT, value=PADDING_RGB)

"""The varied crops of the first frame, from which a filter learns before it has seen any other."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np

from runtime.box.crops import Window


class _View(NamedTuple):
    shift: tuple[float, float] = (0, 0)  # of the crop's side
    degrees: float = 0
    mirrored: bool = False
    blur: tuple[float, float] | None = None


# The paper's thirteen, ordered so that a preset with fewer still has some of each kind.
_VIEWS = (
    _View(),
    _View((0.11, -0.04), mirrored=True),
    _View((-0.04, 0.1), blur=(2, 2)),
    _View((0.3, 0.3)),
    _View((-0.3, -0.3)),
    _View((-0.12, -0.09), degrees=10),
    _View((0.08, 0.13), degrees=-10),
    _View((0.3, -0.3)),
    _View((-0.3, 0.3)),
    _View((0.15, 0.05), blur=(3, 1)),
    _View((-0.15, 0.02), blur=(1, 3)),
    _View((0.03, -0.15), degrees=45),
    _View((-0.09, 0.15), degrees=-45),
)


def first_views(
    frame: np.ndarray, window: Window, size: np.ndarray, count: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Crops around a target at the window's centre, each with the target's box in it. The first is the plain one."""
    for view in _VIEWS[:count]:
        cosine, sine = math.cos(math.radians(view.degrees)), math.sin(math.radians(view.degrees))
        turn = np.array([[cosine, -sine], [sine, cosine]]) * [-1 if view.mirrored else 1, 1]
        offset = np.multiply(view.shift, window.side / window.zoom)
        image = replace(window, centre=window.centre - turn.T @ offset).cut(frame, turn)
        if view.blur:
            image = cv2.GaussianBlur(image[0], (0, 0), view.blur[0], sigmaY=view.blur[1])[None]
        yield image, window.box(window.centre + offset, size)

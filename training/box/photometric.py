"""What cameras and scenes do to a crop: light, blur, distance, change of pose and things in the way."""

import cv2
import numpy as np
from numpy.random import Generator


def _streak(rng: Generator) -> np.ndarray:
    reach, kernel = rng.integers(-4, 5, 2), np.zeros((9, 9), np.float32)
    cv2.line(kernel, (4 - reach).tolist(), (4 + reach).tolist(), (1.0,))
    return kernel / kernel.sum()


def degrade(rng: Generator, crop: np.ndarray, coarseness: float) -> np.ndarray:
    side = len(crop)
    if coarseness > 1:
        small = round(side / max(1.0, coarseness * rng.uniform(0.75, 1.3)))
        crop = cv2.resize(cv2.resize(crop, (small, small), interpolation=cv2.INTER_AREA), (side, side))
    if rng.random() < 0.15:
        crop = cv2.filter2D(crop, -1, _streak(rng))
    gains = np.exp(rng.normal(0, 0.2) + rng.normal(0, 0.04, 3))
    levels = 255 * (np.arange(256)[:, None] / 255) ** np.exp(rng.normal(0, 0.15)) * gains + rng.normal(0, 8)
    return cv2.LUT(crop, levels.clip(0, 255).astype(np.uint8)[None])


def occlude(rng: Generator, crop: np.ndarray, box: np.ndarray) -> None:
    """Covers a part of the box with an ellipse of the crop's own background."""
    shape = np.zeros(crop.shape[:2], np.uint8)
    centre, axes = box[:2] + box[2:] * rng.uniform(0, 1, 2), box[2:] * rng.uniform(0.1, 0.45, 2)
    cv2.ellipse(shape, centre.astype(int).tolist(), axes.astype(int).tolist(), rng.uniform(0, 180), 0, 360, (1,), -1)
    cv2.copyTo(np.roll(crop, len(crop) // 2, (0, 1)), shape, crop)


def deform(rng: Generator, crop: np.ndarray, box: np.ndarray) -> np.ndarray:
    """Moves the box's content about, as limbs and turns do. Nothing crosses its edges, so the box stays true."""
    side = len(crop)
    pixels = np.arange(side, dtype=np.float32)
    across, down = (((pixels - box[axis]) / box[axis + 2]).clip(0, 1).astype(np.float32) for axis in (0, 1))
    noise = rng.normal(0, 0.13, (2, side // 20, side // 20)).astype(np.float32)
    sideways, upward = (cv2.resize(each, (side, side), interpolation=cv2.INTER_CUBIC) for each in noise)
    near_x, near_y = (np.exp(-(((pixels - box[axis]) / box[axis + 2] - 0.5) ** 4) * 3) for axis in (0, 1))
    columns = pixels + sideways * np.outer(near_y, box[2] * np.sin(np.pi * across))
    rows = pixels[:, None] + upward * np.outer(0.6 * box[3] * np.sin(np.pi * down), near_x)
    return cv2.remap(crop, columns.astype(np.float32), rows.astype(np.float32), cv2.INTER_LINEAR)


def transplant(crop: np.ndarray, box: np.ndarray, background: np.ndarray) -> np.ndarray:
    """The box's content, faded at its rim into another crop."""
    shape = np.zeros(crop.shape[:2], np.float32)
    cv2.ellipse(shape, (tuple(box[:2] + box[2:] / 2), tuple(1.25 * box[2:]), 0), (1.0,), -1)
    weight = cv2.blur(shape, (9, 9))
    return cv2.blendLinear(crop, background, weight, 1 - weight)

"""Neighbours pasted beside a target. They move between its views, so only its looks can tell it from them."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator
from pycocotools import mask as coco_mask

from footage.scenes import Dataset, Rle
from footage.shelf import Shelf
from runtime.images import read_image

SMALLEST_AREA = 1200  # pixels of a mask
SOLID = 0.3  # of its box; an emptier mask is mostly hidden, or in pieces
# Distances between two boxes' centres, where 1 is touching. One in front may hide only a little.
BEHIND, IN_FRONT = (0.3, 1.1), (0.55, 1.3)


def _masked_objects(sources: Sequence[object]) -> Iterator[tuple[str, str, Rle]]:
    for scene in (scene for source in sources if isinstance(source, Dataset) for scene in source.scenes):
        for each in scene.instances:
            mask = None if each.crowd else each.masks[0]
            if mask and coco_mask.area(mask) > max(SMALLEST_AREA, SOLID * coco_mask.toBbox(mask)[2:].prod()):
                yield each.name, str(scene.frames[0]), mask


class Cutouts:
    """Objects cut out along their masks, as BGRA."""

    def __init__(self, sources: Sequence[object]) -> None:
        self._objects = Shelf(_masked_objects(sources))
        self._classes = np.unique([name for name, _, _ in self._objects], return_inverse=True)[1]

    def __len__(self) -> int:
        return len(self._objects)

    def draw(self, rng: Generator, count: int) -> list[np.ndarray]:
        """Different objects of one class; fewer than `count` if it has no more."""
        alike = np.flatnonzero(self._classes == rng.choice(self._classes))
        return [self._cut(int(index)) for index in rng.choice(alike, min(count, len(alike)), replace=False)]

    def _cut(self, index: int) -> np.ndarray:
        _, path, mask = self._objects[index]
        left, top, width, height = coco_mask.toBbox(mask).astype(int)
        region = np.s_[top : top + height, left : left + width]
        return np.dstack([read_image(Path(path))[region], 255 * coco_mask.decode(mask)[region]])


def size_at(cutout: np.ndarray, side: float) -> np.ndarray:
    """Its width and height when it has the area of a square of this side."""
    return np.array(cutout.shape[1::-1]) * side / math.sqrt(cutout.shape[0] * cutout.shape[1])


def paste(image: np.ndarray, cutout: np.ndarray, box: np.ndarray) -> None:
    start, stop = np.round(box[:2]).astype(int), np.round(box[:2] + box[2:]).astype(int)
    low, high = start.clip(0, image.shape[1::-1]), stop.clip(0, image.shape[1::-1])
    if (high > low).all():
        (left, top), (right, bottom) = low - start, high - start
        patch = cv2.resize(cutout, (stop - start).tolist())[top:bottom, left:right]
        weight = cv2.blur(patch[..., 3].astype(np.float32) / 255, (3, 3))
        region = image[low[1] : high[1], low[0] : high[0]]
        region[:] = cv2.blendLinear(patch[..., :3], region, weight, 1 - weight)


def surround(
    rng: Generator, image: np.ndarray, box: np.ndarray, neighbours: Sequence[np.ndarray], reach: tuple[float, float]
) -> None:
    for cutout in neighbours:
        size = size_at(cutout, math.sqrt(box[2] * box[3]) * math.exp(rng.normal(0, 0.2)))
        direction = rng.normal(0, (1, 0.5))
        offset = direction / np.abs(direction).max() * rng.uniform(*reach) * (size + box[2:]) / 2
        paste(image, cutout[:, :: rng.choice((1, -1))], np.hstack([box[:2] + (box[2:] - size) / 2 + offset, size]))

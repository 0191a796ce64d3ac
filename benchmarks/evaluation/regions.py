"""DAVIS's region similarity J and contour accuracy F, and where the rest of J is lost."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from pycocotools import mask as coco_mask
from scipy.optimize import linear_sum_assignment

from benchmarks.evaluation.overlaps import Masks, Overlaps
from footage.scenes import Rle

CONTOUR_TOLERANCE = 0.008  # of the frame's diagonal
FOUND_ABOVE = 0.1  # an object that no mask overlaps this much is missed in that frame


class Region(NamedTuple):
    """One true object. J and the three losses add up to 1."""

    overlaps: np.ndarray  # with its track, by frame
    contour: float
    missed: float
    broken: float  # what the best mask of each frame has over the one best track
    rough: float


def _contour(mask: Rle | None, size: tuple[int, int]) -> np.ndarray:
    """The pixels that differ from their neighbour to the right, below, or between the two."""
    pixels = np.ascontiguousarray(coco_mask.decode(mask)) if mask else np.zeros(size, np.uint8)
    return cv2.morphologyEx(pixels, cv2.MORPH_GRADIENT, np.ones((2, 2), np.uint8), anchor=(0, 0))


def contour_accuracy(truth: Rle | None, found: Rle | None, size: tuple[int, int]) -> float:
    first, second = _contour(truth, size), _contour(found, size)
    if not first.any() or not second.any():
        return float(first.any() == second.any())
    left, top, width, height = cv2.boundingRect(first | second)
    first, second = (each[top : top + height, left : left + width] for each in (first, second))
    reach = math.ceil(CONTOUR_TOLERANCE * math.hypot(*size))
    disc = (np.hypot(*np.ogrid[-reach : reach + 1, -reach : reach + 1]) <= reach).astype(np.uint8)
    recall, precision = (cv2.dilate(other, disc)[own > 0].mean() for own, other in ((first, second), (second, first)))
    return float(2 * precision * recall / (precision + recall)) if precision + recall else 0.0


def _best_pairs(table: np.ndarray) -> np.ndarray:
    """Each row's column, one to one. There must be at least as many columns."""
    return linear_sum_assignment(table, maximize=True)[1]


def score_regions(truth: Masks, found: Masks, overlaps: Overlaps, size: tuple[int, int]) -> list[Region]:
    """Each true object is paired with the track that gives the best J. Silence is right where it is absent."""
    frames, rows = len(overlaps.iou), np.arange(len(truth))
    spare = max(0, len(truth) - len(found))
    absent, silent = (
        overlaps.true_areas == 0,
        np.pad(overlaps.found_areas == 0, ((0, 0), (0, spare)), constant_values=True),
    )
    iou = np.pad(overlaps.iou, ((0, 0), (0, 0), (0, spare)))
    table = iou + (absent[:, :, None] & silent[:, None])
    best = np.array([each[rows, _best_pairs(each)] for each in iou]).reshape(frames, -1) + absent
    regions = []
    for row, column in enumerate(_best_pairs(table.mean(0))):
        masks = found[column] if column < len(found) else [None] * frames
        contour = np.mean([contour_accuracy(*pair, size) for pair in zip(truth[row], masks, strict=True)])
        own, shortfall, seen = table[:, row, column], 1 - best[:, row], best[:, row] > FOUND_ABOVE
        losses = (shortfall * ~seen).mean(), (best[:, row] - own).mean(), (shortfall * seen).mean()
        regions.append(Region(own, float(contour), *map(float, losses)))
    return regions

"""How every true object of a video overlaps every reported one, frame by frame. All mask metrics start here."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from pycocotools import mask as coco_mask

from footage.scenes import Rle

Masks = Sequence[Sequence[Rle | None]]  # by object, then by frame


def _areas(objects: Masks, frames: int) -> np.ndarray:
    areas = [[coco_mask.area(mask) if mask else 0 for mask in masks] for masks in objects]
    return np.array(areas, float).reshape(len(objects), frames).T


@dataclass(frozen=True)
class Overlaps:
    true_areas: np.ndarray  # [frames, true]
    found_areas: np.ndarray  # [frames, found]
    iou: np.ndarray  # [frames, true, found]; 0 where either is absent

    @classmethod
    def between(cls, truth: Masks, found: Masks, frames: int) -> "Overlaps":
        overlaps = cls(_areas(truth, frames), _areas(found, frames), np.zeros((frames, len(truth), len(found))))
        for frame, (rows, columns) in enumerate(overlaps.present):
            if len(rows) and len(columns):
                masks = [truth[each][frame] for each in rows], [found[each][frame] for each in columns]
                overlaps.iou[frame][np.ix_(rows, columns)] = coco_mask.iou(*masks, [0] * len(columns))
        return overlaps

    @cached_property
    def present(self) -> list[tuple[np.ndarray, np.ndarray]]:
        """For each frame, the indices of its true and its reported objects."""
        return list(zip(map(np.flatnonzero, self.true_areas), map(np.flatnonzero, self.found_areas), strict=True))

    def tube_iou(self) -> np.ndarray:
        """[true, found]: over the whole video at once."""
        both = self.true_areas[:, :, None] + self.found_areas[:, None]
        union = both / (1 + self.iou)
        return (both - union).sum(0) / np.maximum(union.sum(0), 1e-9)

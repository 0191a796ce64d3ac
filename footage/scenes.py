"""A video or a still with its objects' masks, whichever layout it came from."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pycocotools import mask as coco_mask

from footage.shelf import Shelf
from runtime.errors import InputError

MAX_INSTANCES = 255  # labels are bytes
Rle = dict[str, Any]  # COCO's compressed run lengths


def encode(mask: np.ndarray) -> Rle:
    """In the form that JSON can hold."""
    encoded = coco_mask.encode(np.asfortranarray(mask, np.uint8))
    return {"size": encoded["size"], "counts": encoded["counts"].decode()}


def _unpack_runs(text: str) -> list[int]:
    """COCO packs each run into letters of five bits, from the fourth on as a difference from the run two before."""
    runs: list[int] = []
    value = bits = 0
    for letter in text:
        code = ord(letter) - ord("0")
        value, bits = value | (code & 31) << bits, bits + 5
        if not code & 32:
            value -= bool(code & 16) << bits
            runs.append(value + runs[-2] if len(runs) > 2 else value)
            value = bits = 0
    return runs


def to_rle(segmentation: Any, size: tuple[int, int]) -> Rle | None:
    """From any of COCO's three forms. None where the object is absent. pycocotools crashes on bad ones, so check."""
    if not segmentation:
        return None
    if isinstance(segmentation, list):
        polygons = [each for each in segmentation if len(each) >= 6]
        if not all(np.abs(each).max() <= 4 * max(size) for each in polygons):
            raise ValueError("a polygon is far outside its image")
        return coco_mask.merge(coco_mask.frPyObjects(polygons, *size)) if polygons else None
    if tuple(segmentation["size"]) != size:
        raise ValueError(f"a mask of height and width {segmentation['size']} is on an image of {list(size)}")
    counts = segmentation["counts"]
    runs = counts if isinstance(counts, list) else _unpack_runs(counts)
    if sum(runs) != size[0] * size[1] or min(runs) < 0:
        raise ValueError("a mask's run lengths do not add up to its image's size")
    rle = {"size": list(size), "counts": counts}
    return coco_mask.frPyObjects(rle, *size) if isinstance(counts, list) else rle


@dataclass(frozen=True)
class Instance:
    name: str  # of its class
    masks: list[Rle | None]  # by frame
    box: list[float] | None = None  # x, y, width and height, where a still gives one
    crowd: bool = False

    def area(self) -> int:
        return sum(int(coco_mask.area(mask)) for mask in self.masks if mask)


@dataclass(frozen=True)
class Scene:
    id: Any  # as its file gives it
    name: str
    frames: list[Path]  # one, for a still
    size: tuple[int, int]  # height, width
    instances: list[Instance]

    def masked(self) -> list[Instance]:
        """The single objects that have a mask, largest first."""
        kept = [each for each in self.instances if not each.crowd and any(each.masks)]
        return sorted(kept, key=Instance.area, reverse=True)[:MAX_INSTANCES]

    def labels(self, frame: int = 0) -> np.ndarray:
        """[H, W] uint8: 0, or an index into `masked` plus one. Where masks overlap, the smaller is in front."""
        labels = np.zeros(self.size, np.uint8)
        for index, instance in enumerate(self.masked()):
            if mask := instance.masks[frame]:
                labels[coco_mask.decode(mask) > 0] = index + 1
        return labels

    def check_size(self, frame: int, image: np.ndarray) -> None:
        if image.shape[:2] != self.size:
            raise InputError(
                f"{self.frames[frame]} has height and width {image.shape[:2]}, but its annotations say {self.size}."
            )


@dataclass(frozen=True)
class Dataset:
    scenes: Shelf[Scene]
    categories: dict[Any, str]  # id to name; empty if the layout has no classes
    model_labelled: bool = False

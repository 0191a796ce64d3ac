"""Training samples for the box trackers: several crops of one target, from a video or from a still."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
import torch
from numpy.random import Generator
from pycocotools import mask as coco_mask
from torch import Tensor

from footage.scenes import Dataset, Scene
from footage.shelf import Shelf
from footage.tracks import Track
from runtime.box.crops import warp
from runtime.errors import InputError
from runtime.images import read_image
from training.box import crowds
from training.box.photometric import deform, degrade, occlude, transplant

SMALLEST_SIDE, SMALLEST_AREA = 8, 300  # pixels, of a still's object
PATCH_SHARE = 0.1  # of stills give an arbitrary patch: a user's target may be a part, or no object at all
TRANSPLANT_SHARE = 0.4
DEFORMED_SHARE = 0.6  # of a still's views, which would otherwise match each other too exactly
CROWD_WEIGHT = 4  # how much oftener an object that touches one of its size is drawn
STAGED_SHARE = 0.3  # of stills: the target is pasted too, so that a pasted edge does not give its neighbours away
STAGED_SIDE = 60  # pixels
NEIGHBOURED_SHARE = 0.25  # of all other targets
LONGEST_GAP = 200  # frames


@dataclass(frozen=True)
class Framing:
    crop: int
    target: float  # the side of a square with the target's area, in the crop
    shift: float  # the most that the target's centre is off the crop's, in pixels
    spread: float = 0.13  # of the logarithm of the target's side
    video_share: float = 0.3
    # A box head needs true edges. A matcher needs more change than stills give: harder warps, and new backgrounds.
    rough: bool = False


def _patch(rng: Generator, image: np.ndarray) -> np.ndarray:
    frame = np.array(image.shape[1::-1])
    size = frame.min() * rng.uniform(0.08, 0.25) * np.exp(rng.uniform(-0.4, 0.4, 2))
    return np.hstack([rng.uniform(0, 1, 2) * (frame - size), size])


def _pick(rng: Generator, boxes: np.ndarray) -> np.ndarray:
    """A head that has seen few crowds takes two neighbours for one target."""
    centres, sizes = boxes[:, :2] + boxes[:, 2:] / 2, boxes[:, 2:]
    touching = (abs(centres[:, None] - centres) < 0.6 * (sizes[:, None] + sizes)).all(-1)
    alike = (abs(np.log(sizes[:, None] / sizes)) < 0.6).all(-1)
    weights = np.where((touching & alike).sum(1) > 1, CROWD_WEIGHT, 1.0)
    return rng.choice(boxes, p=weights / weights.sum())


def _view(
    rng: Generator, image: np.ndarray, box: np.ndarray, framing: Framing, mirrored: bool, strength: float
) -> tuple[np.ndarray, np.ndarray]:
    """A crop under a random stretch, turn and shear, and the box in it."""
    zoom = framing.target / math.sqrt(box[2] * box[3]) * math.exp(rng.normal(0, framing.spread * rng.uniform(0.4, 1.6)))
    stretch, angle, shear = np.exp(rng.normal(0, 0.12 * strength)), *rng.normal(0, 0.09 * strength, 2)
    turn = np.array([[math.cos(angle), shear - math.sin(angle)], [math.sin(angle), math.cos(angle)]])
    linear = zoom * np.diag([-stretch if mirrored else stretch, 1 / stretch]) @ turn
    centre = framing.crop / 2 + rng.uniform(-framing.shift, framing.shift, 2)
    size = np.linalg.norm(linear * box[2:], axis=1)  # of the ellipse in the box: few objects fill its corners
    crop = warp(image, linear, box[:2] + box[2:] / 2, centre, framing.crop)
    return crop, np.hstack([centre - size / 2, size])


def _box_rows(scene: Scene) -> np.ndarray:
    """[objects, frames, 4], with NaN where an object is absent or too small to learn from."""
    rows = [
        [each.box] if each.box else [coco_mask.toBbox(mask) if mask else [0] * 4 for mask in each.masks]
        for each in scene.instances
        if not each.crowd
    ]
    boxes = np.array(rows, float).reshape(len(rows), len(scene.frames), 4)
    boxes[(boxes[..., 2:].min(-1) < SMALLEST_SIDE) | (boxes[..., 2:].prod(-1) < SMALLEST_AREA)] = np.nan
    return boxes


def _subjects(sources: Sequence[Dataset | list[Track]], videos: bool) -> Iterator[tuple[list[str], np.ndarray]]:
    """Of either the videos or the stills: frames, and boxes of [objects, frames, 4]."""
    for source in sources:
        if isinstance(source, Dataset):
            found = ((scene.frames, _box_rows(scene)) for scene in source.scenes if (len(scene.frames) > 1) == videos)
        else:  # copies, as a track holds on to what it has read
            found = ((list(track.frames), track.boxes[None]) for track in map(replace, source if videos else []))
        for frames, boxes in found:
            if len(boxes := boxes[(~np.isnan(boxes[..., 0])).sum(1) > videos]):
                yield list(map(str, frames)), boxes


class ViewSampler:
    def __init__(self, sources: Sequence[Dataset | list[Track]]) -> None:
        self._videos, self._stills = (Shelf(_subjects(sources, videos)) for videos in (True, False))
        self._cutouts = crowds.Cutouts(sources)
        if not len(self):
            raise InputError("The data holds no box to learn from. Give annotated sequences, or COCO stills.")

    def __len__(self) -> int:
        return len(self._videos) + len(self._stills)

    def _from_video(self, rng: Generator, count: int) -> list[tuple[np.ndarray, np.ndarray]]:
        frames, objects = self._videos[int(rng.integers(len(self._videos)))]
        present = np.flatnonzero(~np.isnan((boxes := rng.choice(objects))[:, 0]))
        first, gap = rng.choice(present), LONGEST_GAP ** rng.uniform(0.4, 1)
        chosen = [first, *rng.choice(present[abs(present - first) <= gap], count - 1)]
        return [(read_image(Path(frames[index])), boxes[index]) for index in chosen]

    def _from_still(self, rng: Generator, count: int) -> list[tuple[np.ndarray, np.ndarray]]:
        (path,), objects = self._stills[int(rng.integers(len(self._stills)))]
        image = read_image(Path(path))
        return [(image, _patch(rng, image) if rng.random() < PATCH_SHARE else _pick(rng, objects[:, 0]))] * count

    def _staged(self, rng: Generator, count: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        (target, *others), ((scenery, _),) = self._cutouts.draw(rng, 4), self._from_still(rng, 1)
        size, frame = crowds.size_at(target, STAGED_SIDE), np.array(scenery.shape[1::-1])
        for _ in range(count):
            image, box = scenery.copy(), np.round([*(rng.uniform(0.3, 0.7, 2) * frame - size / 2), *size])
            behind, in_front = rng.integers(0, 4), rng.integers(0, 2)
            crowds.surround(rng, image, box, others[:behind], crowds.BEHIND)
            crowds.paste(image, target, box)
            crowds.surround(rng, image, box, others[behind : behind + in_front], crowds.IN_FRONT)
            yield image, box

    def _scenes(self, rng: Generator, count: int, video: bool) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        if len(self._cutouts) and not video and rng.random() < STAGED_SHARE:
            yield from self._staged(rng, count)
            return
        neighbours = self._cutouts.draw(rng, 2) if len(self._cutouts) and rng.random() < NEIGHBOURED_SHARE else []
        for image, box in (self._from_video if video else self._from_still)(rng, count):
            if neighbours and (near := neighbours[: rng.integers(0, 3)]):
                crowds.surround(rng, image := image.copy(), box, near, crowds.IN_FRONT)
            yield image, box

    def _group(self, rng: Generator, count: int, framing: Framing) -> list[tuple[np.ndarray, np.ndarray]]:
        video = bool(len(self._videos)) and (not len(self._stills) or rng.random() < framing.video_share)
        mirrored, grey, views = rng.random() < 0.5, rng.random() < 0.08, []
        coarseness = rng.uniform(1, 3) if rng.random() < 0.3 else 1.0  # as for a far target
        for image, box in self._scenes(rng, count, video):
            crop, place = _view(
                rng, image, box, framing, mirrored ^ (rng.random() < 0.3), (0.5 if video else 1) * (1 + framing.rough)
            )
            if not video and rng.random() < DEFORMED_SHARE:
                crop = deform(rng, crop, place)
            if rng.random() < 0.15:
                occlude(rng, crop, place)
            crop = degrade(rng, crop, coarseness)
            views.append(
                (cv2.cvtColor(cv2.cvtColor(crop, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB) if grey else crop, place)
            )
        return views

    def draw(self, rng: Generator, groups: int, count: int, framing: Framing) -> tuple[Tensor, Tensor]:
        """Crops, [groups, count, side, side, 3] RGB uint8, and the target's box in each, [groups, count, 4]."""
        crops, boxes = zip(*(view for _ in range(groups) for view in self._group(rng, count, framing)), strict=True)
        if framing.rough and groups > 3:  # the other target stays in its background, as a distractor
            strangers = crops[2 * count :] + crops[: 2 * count]
            crops = tuple(
                transplant(crop, box, stranger) if rng.random() < TRANSPLANT_SHARE else crop
                for crop, box, stranger in zip(crops, boxes, strangers, strict=True)
            )
        shape = (groups, count)
        return torch.from_numpy(np.stack(crops)).unflatten(0, shape), torch.tensor(np.stack(boxes)).float().unflatten(
            0, shape
        )

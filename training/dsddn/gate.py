"""Trains the gate and the offset map on unlabelled video. The full network's own masks are the targets."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from footage.shelf import Shelf
from networks.dsddn.dso import DSO
from runtime import resize
from runtime.bundle import Bundle
from runtime.dsddn import planes
from runtime.dsddn.planes import Outline
from runtime.dsddn.sampler import MOVING_CAMERA_RUN, score_map
from runtime.errors import InputError
from runtime.motion import Flow, Motion, Thumbnail
from runtime.sources.protocol import Source
from runtime.tracker import Tracker
from training.dsddn.losses import gate_loss, offset_loss
from training.recipe import Batch, Objective, Rates, Recipe

LONGEST_GAP = MOVING_CAMERA_RUN


class Labelled(NamedTuple):
    thumbnail: Thumbnail
    objects: dict[int, np.ndarray]  # id to plane


class Pair(NamedTuple):
    reference: np.ndarray
    current: np.ndarray
    score_map: np.ndarray
    true_map: np.ndarray
    iou: float


def label_clip(teacher: Path, clip: Source, frames: int) -> list[Labelled]:
    """Up to `frames` frames from the middle of the clip, with the ungated teacher's masks."""
    settings = Bundle(teacher).spec.settings
    canvas = planes.canvas_size((settings["width"], settings["height"]))
    start = max(0, ((clip.length or 0) - frames) // 2)
    labelled = []
    with Tracker(teacher, gate=False) as tracker:
        for frame, _ in tqdm(islice(clip.frames(start), frames), clip.name, frames, disable=None):
            result = tracker.update(frame)
            assert result.masks is not None
            objects = [resize.shrink(mask.view(np.uint8) * np.uint8(255), canvas) for mask in result.masks]
            by_id = dict(zip(result.ids.tolist(), objects, strict=True))
            labelled.append(Labelled(Thumbnail(resize.fit(frame, canvas)), by_id))
    return labelled


def _pair(reference: np.ndarray, objects: list[np.ndarray], now: Labelled, ids: list[int]) -> Pair:
    truths = [now.objects[track] for track in ids]
    outlines = [(Outline(plane), Outline(truth)) for plane, truth in zip(objects, truths, strict=True)]
    iou = np.average([held.iou(true) for held, true in outlines], weights=[true.area**0.5 + 1 for _, true in outlines])
    maps = (score_map(each, now.thumbnail.canvas).astype(np.float16) for each in (objects, truths))
    return Pair(reference, now.thumbnail.small, next(maps), next(maps), float(iou))


def make_pairs(clip: Sequence[Labelled]) -> list[Pair]:
    """Each frame against the few after it, both as it is and carried there by flow, as the runtime asks about both."""
    pairs = []
    for start, key in enumerate(clip):
        motion = Motion(Flow(*resize.size_of(key.thumbnail.canvas)), key.thumbnail)
        for now in clip[start + 1 : start + 1 + LONGEST_GAP]:
            motion.advance(now.thumbnail)
            # The teacher's own misses say nothing about motion, so only objects that it saw in both frames count.
            if ids := [track for track in key.objects if track in now.objects]:
                held = [key.objects[track] for track in ids]
                pairs.append(_pair(key.thumbnail.small, held, now, ids))
                pairs.append(_pair(motion.aligned_key(), list(map(motion.carry, held)), now, ids))
    return pairs


class GateObjective(Objective):
    recipe = Recipe(2000, batch=16)

    def __init__(self, dso: DSO, pairs: Shelf[Pair]) -> None:
        super().__init__()
        if not len(pairs):
            raise InputError(
                "The teacher tracked no object through two frames of this footage. Give clips that show some."
            )
        self.dso, self._pairs = dso, pairs

    def draw(self, rng: np.random.Generator, size: int) -> Batch:
        drawn = [self._pairs[index] for index in rng.integers(len(self._pairs), size=size)]
        batch = {
            name: torch.tensor(np.stack(column)).float() for name, *column in zip(Pair._fields, *drawn, strict=True)
        }
        # A few clips are soon learned by heart, so each batch is mirrored, recoloured and dimmed at random.
        axes = [axis for axis in (1, 2) if rng.random() < 0.5]
        colours, gain = rng.permutation(3), torch.from_numpy(rng.uniform(0.6, 1.2, (size, 1, 1, 1))).float()
        batch |= {name: batch[name][..., colours] * gain for name in ("reference", "current")}
        return {name: tensor.flip(axes) if tensor.ndim > 1 else tensor for name, tensor in batch.items()}

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        similarity, offset = self.dso(batch["reference"], batch["current"], batch["score_map"])
        return {
            "gate": 20 * gate_loss(similarity, batch["iou"]),
            "offset": offset_loss(offset, batch["score_map"], batch["true_map"]),
        }

    def rates(self) -> Rates:
        return [([self.dso], 4e-3)]

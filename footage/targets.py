"""Footage with something to follow in it: an annotated target, a user's box, or a patch that is picked."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from footage.discover import find_clips
from footage.tracks import find_tracks
from runtime.bundle import ModelSpec
from runtime.errors import InputError
from runtime.resize import shrink, size_of
from runtime.sources.images import ImageSequence
from runtime.sources.protocol import Source

_PICKING_GRID = 64
_PICKED_SIDE = 0.15  # of the side of a square with the frame's area


def pick_box(frame: np.ndarray) -> np.ndarray:
    """The patch with the most corners, away from the frame's edges: x, y, width and height."""
    grey = cv2.cvtColor(shrink(frame, (_PICKING_GRID, _PICKING_GRID)), cv2.COLOR_BGR2GRAY)
    margin = _PICKING_GRID // 4
    texture = cv2.blur(cv2.cornerMinEigenVal(grey, 3), (7, 7))[margin:-margin, margin:-margin]
    centre = (np.array(cv2.minMaxLoc(texture)[3]) + margin + 0.5) / _PICKING_GRID * size_of(frame)
    side = max(1.0, _PICKED_SIDE * float(np.sqrt(frame.shape[0] * frame.shape[1])))
    return np.array([*(centre - side / 2), side, side])


@dataclass(frozen=True)
class Clip:
    source: Source
    boxes: np.ndarray | None = None  # [N, 4], for its first N frames; NaN where the target is absent

    def starts(self, span: int = 0) -> Sequence[int]:
        """The frames that tracking can start from, with `span` more to follow if the clip is long enough."""
        room = max(1, (self.source.length or 0) - span)
        if self.boxes is None:
            return range(room)
        if not len(present := np.flatnonzero(~np.isnan(self.boxes[:, 0]))):
            raise InputError(f"The target of {self.source.name} is absent from every frame.")
        return (present[present < room] if present[0] < room else present[:1]).tolist()

    def box_at(self, index: int, frame: np.ndarray) -> np.ndarray:
        return pick_box(frame) if self.boxes is None else self.boxes[index]


def find_targets(path: Path, spec: ModelSpec, box: Sequence[float] | None = None) -> list[Clip]:
    """The clips under a path, each with the boxes that this model needs and that are known."""
    if box is not None:
        if not spec.follows_box:
            raise InputError(f"{spec.model} finds its own objects, and takes no --box.")
        if not np.isfinite(box).all():
            raise InputError(f"--box must be four finite numbers, not {box}.")
        return [Clip(source, np.array([box])) for source in find_clips(path)]
    tracks = find_tracks(path) if spec.follows_box else []
    annotated = [Clip(ImageSequence(track.name, track.frames), track.boxes) for track in tracks]
    return annotated or [Clip(source) for source in find_clips(path)]

"""Runs trackers over annotated sequences, and keeps what they said."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from footage.scenes import Rle, Scene, encode
from footage.tracks import Track
from runtime.errors import InputError
from runtime.images import read_image
from runtime.resize import Size, size_of
from runtime.result import Result
from runtime.sources.pacing import paced


@dataclass
class Timed:
    seconds: list[float] = field(default_factory=list)  # of each frame: the call, and reading its boxes or masks
    reused: int = 0

    def update(self, tracker: Any, frame: np.ndarray) -> Result:
        started = time.perf_counter()
        result: Result = tracker.update(frame)
        _ = result.xywh, result.masks
        self.seconds.append(time.perf_counter() - started)
        self.reused += result.reused
        return result


@dataclass
class BoxOutcome:
    track: Track
    frame_size: Size
    boxes: np.ndarray  # [frames, 4]
    lost: np.ndarray  # [frames]
    timed: Timed = field(default_factory=Timed)

    @property
    def name(self) -> str:
        return self.track.name


@dataclass
class Tube:
    """One reported object through a video."""

    masks: list[Rle | None]
    label: str = ""  # the last, which has all the frames' votes behind it
    scores: list[float] = field(default_factory=list)

    @property
    def score(self) -> float:
        """The mean over the whole video, so that a glimpse ranks below a steady track."""
        return sum(self.scores) / len(self.masks)


@dataclass
class MaskOutcome:
    scene: Scene
    tubes: list[Tube] = field(default_factory=list)
    timed: Timed = field(default_factory=Timed)

    @property
    def name(self) -> str:
        return self.scene.name


def _frames(paths: Sequence[Path], fps: float | None) -> Iterator[np.ndarray]:
    """At a camera's pace, if `fps` is given."""
    frames = map(read_image, paths)
    return (frame for frame, _ in paced(zip(frames, count(0, 1 / fps)))) if fps else frames


def follow_track(trackers: Sequence[Any], track: Track, fps: float | None = None) -> list[BoxOutcome]:
    """One pass from the first frame's box, with no restart. The trackers go frame by frame together."""
    first, length = read_image(track.frames[0]), len(track.frames)
    if not track.present[0]:
        raise InputError(f"The first row of {track.truth} has no box to start from.")
    outcomes = [
        BoxOutcome(track, size_of(first), np.tile(track.boxes[0], (length, 1)), np.zeros(length, bool))
        for _ in trackers
    ]
    for tracker, outcome in zip(trackers, outcomes, strict=True):
        started = time.perf_counter()
        tracker.reset()
        tracker.add(first, track.boxes[0])
        outcome.timed.seconds.append(time.perf_counter() - started)
    for index, frame in enumerate(_frames(track.frames[1:], fps), 1):
        for tracker, outcome in zip(trackers, outcomes, strict=True):
            result = outcome.timed.update(tracker, frame)
            outcome.boxes[index], outcome.lost[index] = result.xywh[0], result.lost[0]
    return outcomes


def segment_scene(trackers: Sequence[Any], scene: Scene, fps: float | None = None) -> list[MaskOutcome]:
    outcomes = [MaskOutcome(scene) for _ in trackers]
    tubes: dict[tuple[int, int], Tube] = {}
    for tracker in trackers:
        tracker.reset()
    for index, frame in enumerate(_frames(scene.frames, fps)):
        scene.check_size(index, frame)
        for number, (tracker, outcome) in enumerate(zip(trackers, outcomes, strict=True)):
            result = outcome.timed.update(tracker, frame)
            assert result.masks is not None
            for row, track_id in enumerate(result.ids.tolist()):
                if (tube := tubes.get((number, track_id))) is None:
                    tube = tubes[number, track_id] = Tube([None] * len(scene.frames))
                    outcome.tubes.append(tube)
                tube.masks[index], tube.label = encode(result.masks[row]), result.labels[row]
                tube.scores.append(float(result.scores[row]))
    return outcomes

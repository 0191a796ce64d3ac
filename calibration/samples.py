"""Chooses short stretches of frames, spread over all the footage."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from footage.targets import Clip
from runtime.errors import ExportError
from runtime.resize import shrink

BLANK_DEVIATION = 3.0  # a frame whose pixels vary less than this shows nothing
LONGEST_SIDE = 1920  # larger frames are shrunk, to bound the memory that samples take
_GOLDEN_RATIO = 0.618034  # steps by it spread any number of places evenly over a clip


@dataclass(frozen=True)
class Stretch:
    frames: list[np.ndarray]
    box: np.ndarray  # a target in the first frame, for a tracker that needs one


def _starts(clips: Sequence[Clip], count: int, span: int, phase: float) -> Counter[tuple[int, int]]:
    """How many stretches fall on each clip and frame."""
    starts: Counter[tuple[int, int]] = Counter()
    for number in range(count):
        which = int((number + 0.5) * len(clips) / count)
        allowed = clips[which].starts(span)
        starts[which, allowed[int((phase + number * _GOLDEN_RATIO) % 1 * len(allowed))]] += 1
    return starts


def _bounded(frame: np.ndarray) -> np.ndarray:
    scale = LONGEST_SIDE / max(frame.shape)
    return frame if scale >= 1 else shrink(frame, (round(frame.shape[1] * scale), round(frame.shape[0] * scale)))


def choose_stretches(clips: Sequence[Clip], count: int, length: int, step: int, phase: float) -> list[Stretch]:
    """Up to `count` stretches of `length` frames, `step` apart, less blank ones. `phase` shifts their places."""
    stretches, total = [], 0
    for (which, start), repeats in _starts(clips, count, (length - 1) * step, phase).items():
        clip, useful = clips[which], []
        # A given box has one place to start from, so its stretches are joined end to end.
        frames = length * (1 if clip.boxes is None else repeats)
        for frame, _ in islice(clip.source.frames(start), 0, frames * step, step):
            total += 1
            if frame[::4, ::4].std((0, 1)).max() > BLANK_DEVIATION:
                useful.append(_bounded(frame))
                if len(useful) == 1:
                    box = clip.box_at(start, frame) * len(useful[0]) / len(frame)
        if useful:
            stretches.append(Stretch(useful, box))
    kept = count_frames(stretches)
    if not kept or kept < total / 3:
        raise ExportError(
            f"The calibration footage is blank: {total - kept} of {total} sampled frames are black or of one colour. "
            "Give --calib footage that looks like what the tracker will see, or leave --calib out."
        )
    return stretches


def count_frames(stretches: Sequence[Stretch]) -> int:
    return sum(len(stretch.frames) for stretch in stretches)

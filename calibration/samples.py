"""Chooses short stretches of frames, spread over all the footage."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from runtime.errors import ExportError
from runtime.resize import shrink
from runtime.sources import Source

Stretch = list[np.ndarray]
BLANK_DEVIATION = 3.0  # a frame whose pixels vary less than this shows nothing
LONGEST_SIDE = 1920  # larger frames are shrunk, to bound the memory that samples take
_GOLDEN_RATIO = 0.618034  # steps by it spread any number of places evenly over a clip


def _stretches(clips: Sequence[Source], count: int, length: int, step: int, phase: float) -> Iterator[Stretch]:
    seen = set()
    for number in range(count):
        clip = clips[int((number + 0.5) * len(clips) / count)]
        place = (phase + number * _GOLDEN_RATIO) % 1
        start = int(place * max(1, (clip.length or 0) - (length - 1) * step))
        if (clip.name, start) not in seen:
            seen.add((clip.name, start))
            yield [_bounded(frame) for frame, _ in islice(clip.frames(start), 0, length * step, step)]


def _bounded(frame: np.ndarray) -> np.ndarray:
    scale = LONGEST_SIDE / max(frame.shape)
    return frame if scale >= 1 else shrink(frame, (round(frame.shape[1] * scale), round(frame.shape[0] * scale)))


def choose_stretches(clips: Sequence[Source], count: int, length: int, step: int, phase: float) -> list[Stretch]:
    """Up to `count` stretches of `length` frames, `step` apart, less blank ones. `phase` shifts their places."""
    stretches = list(_stretches(clips, count, length, step, phase))
    useful = [[frame for frame in each if frame[::4, ::4].std((0, 1)).max() > BLANK_DEVIATION] for each in stretches]
    total, kept = sum(map(len, stretches)), sum(map(len, useful))
    if not kept or kept < total / 3:
        raise ExportError(
            f"The calibration footage is blank: {total - kept} of {total} sampled frames are black or of one colour. "
            "Give --calib footage that looks like what the tracker will see, or leave --calib out."
        )
    return [each for each in useful if each]

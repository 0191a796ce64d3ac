"""Recorded frames at the pace of their timestamps, as a camera would give them."""

import time
from collections.abc import Iterable

import numpy as np

from runtime.sources.protocol import Frames

LONGEST_WAIT = 1.0  # seconds


def paced(frames: Iterable[tuple[np.ndarray, float]]) -> Frames:
    due, previous = time.monotonic(), None
    for frame, timestamp in frames:
        due += 0 if previous is None else min(max(timestamp - previous, 0), LONGEST_WAIT)
        time.sleep(max(0, due - time.monotonic()))
        due, previous = max(due, time.monotonic() - 0.005), timestamp  # time that was lost is not made up in a rush
        yield frame, timestamp

"""What every source gives."""

import math
from collections.abc import Generator
from typing import Protocol

import numpy as np

DEFAULT_FPS = 25.0  # for sources that state none
Frames = Generator[tuple[np.ndarray, float], None, None]  # BGR, each with its timestamp in seconds


class Source(Protocol):
    name: str
    fps: float
    length: int | None  # None if it is endless or states none; for a video it is the container's claim

    def frames(self, start: int = 0) -> Frames: ...


def usable_fps(stated: float | None) -> float:
    """Some streams give their clock's rate, 90,000, for their frames'."""
    return float(stated) if stated and math.isfinite(stated) and 0 < stated < 10_000 else DEFAULT_FPS

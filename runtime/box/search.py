"""Where to look for a lost target: rings of windows that widen from its last place until they cover the frame."""

import math

import numpy as np

SWEEP_FRAMES = 8  # the whole frame is covered in this many, unless that needs more windows than the next allows
MOST_WINDOWS = 8  # in one frame
WIDENING = 0.5  # windows that the search's radius gains with each frame
NEAREST = 0.94  # of a sweep's windows. Where the frame needs more, the nearest keep their turn and the rest wait


def _grid(frame_size: np.ndarray, step: float) -> np.ndarray:
    counts = np.ceil(frame_size / step).astype(int)
    axes = [(np.arange(count) + 0.5) * side / count for count, side in zip(counts, frame_size, strict=True)]
    return np.dstack(np.meshgrid(*axes)).reshape(-1, 2)


class Search:
    def __init__(self, last_seen: np.ndarray, frame_size: np.ndarray, step: float, most: int = MOST_WINDOWS) -> None:
        """`step` is the side, in frame pixels, of the square that one window covers."""
        places = _grid(frame_size, max(step, float(frame_size.max()) / 64))
        distances = np.linalg.norm(places - last_seen, axis=1) / step
        self._places, self._distances = places[distances.argsort()], np.sort(distances)
        self._visited = np.full(len(places), -1)
        self._frames, self._most, self._nearest = 0, most, int(NEAREST * most * SWEEP_FRAMES)

    @property
    def has_covered_frame(self) -> bool:
        return bool(self._visited[: self._nearest].min() > 0)

    def start_again(self) -> None:
        self._visited[:] = -1

    def next_places(self, hurried: bool) -> np.ndarray:
        """[N, 2]: of the places within reach by now, those that have waited longest, and of those the nearest.

        `hurried` takes as many as one frame may.
        """
        self._frames += 1
        within = int(np.searchsorted(self._distances, 1 + WIDENING * self._frames))
        count = self._most if hurried else min(self._most, max(2, math.ceil(within / SWEEP_FRAMES)))
        visited = self._visited[:within]
        overdue = (np.arange(within) < self._nearest) & ((visited < 0) | (self._frames - visited >= SWEEP_FRAMES))
        chosen = np.lexsort((visited, ~overdue))[:count]
        self._visited[chosen] = self._frames
        return self._places[chosen]

"""Which peak of a score map is the target, and whether a look-alike is near."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np

from runtime.box.matcher import Response

NEIGHBOURHOOD = 0.75  # of the target's size, each way: a peak within it is the same object
OWN_SUMMIT = 0.5  # likewise: a summit farther than this from an ignored object is another's
DISTRACTOR_ABOVE, RIVAL_ABOVE = 0.5, 0.8  # of the chosen peak
WINDOW_REACH = 1.0  # target sides: the deviation of the expected motion


@dataclass(frozen=True)
class Peak:
    offset: np.ndarray  # from the crop's centre, in its pixels
    score: float
    runner_up: float  # the best score of anything else, as a share of this one
    contested: bool  # something else scores as well, and is as near to the expected place

    @property
    def distracted(self) -> bool:
        """Whether something else scores nearly enough to be worth learning against."""
        return self.runner_up > DISTRACTOR_ABOVE


@cache
def _prior(side: int, reach: float, strength: float) -> np.ndarray:
    along = np.exp(-0.5 * ((np.arange(side) - (side - 1) / 2) / reach) ** 2)
    return (1 - strength + strength * np.outer(along, along)).astype(np.float32)


def summit(line: np.ndarray, index: int) -> float:
    """The top of the parabola through a cell and its neighbours."""
    if not 0 < index < len(line) - 1:
        return index
    before, here, after = line[index - 1 : index + 2].tolist()
    bend = 2 * here - before - after
    return index + (min(0.5, max(-0.5, (after - before) / (2 * bend))) if bend > 0 else 0)


def _without(scores: np.ndarray, column: int, row: int, cells: np.ndarray) -> np.ndarray:
    """The map less one object, which may lie outside it."""
    across, down = (max(1, round(NEIGHBOURHOOD * each)) for each in cells.tolist())
    others = scores.copy()
    others[max(0, row - down) : max(0, row + down + 1), max(0, column - across) : max(0, column + across + 1)] = 0
    return others


def _ignoring(scores: np.ndarray, places: np.ndarray, cells: np.ndarray) -> np.ndarray:
    """The map less the objects at `places`, [N, 2]. Their slopes go, but not a summit that stands beside them."""
    others = scores
    for column, row in places.round().astype(int).tolist():
        others = _without(others, column, row, cells)
    summits = np.argwhere((scores == cv2.dilate(scores, np.ones((3, 3), np.uint8))) & (others != scores))
    distances = (np.abs(summits[:, None, ::-1] - places) / cells).max(2)  # [summits, N]
    rows, columns = summits[(distances > OWN_SUMMIT).all(1)].T
    others[rows, columns] = scores[rows, columns]
    return others


def choose_peak(response: Response, size: np.ndarray, window: float, ignored: Sequence[np.ndarray] = ()) -> Peak:
    """`size` is the target's, in crop pixels. It is expected at the centre, as firmly as `window` says.

    `ignored` holds the offsets of things that are not the target.
    """
    scores, cells = response.scores, size / response.stride
    if ignored:
        scores = _ignoring(scores, np.array(ignored) / response.stride + (len(scores) - 1) / 2, cells)
    prior = _prior(len(scores), round(WINDOW_REACH * float(np.sqrt(cells[0] * cells[1])), 1), window)
    weighted = scores * prior
    row, column = divmod(int(weighted.argmax()), len(scores))
    others = _without(scores, column, row, cells)
    place = np.array([summit(response.scores[row], column), summit(response.scores[:, column], row)])
    score = float(scores[row, column])
    return Peak(
        (place - (len(scores) - 1) / 2) * response.stride,
        score,
        runner_up=float(others.max()) / max(score, 1e-6),
        contested=bool((others * prior).max() > RIVAL_ABOVE * weighted[row, column]),
    )

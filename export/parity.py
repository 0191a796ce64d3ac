"""How well two trackers' whole tracks agree on the same frames."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.optimize import linear_sum_assignment

from runtime.boxes import shared_area
from runtime.options import Options
from runtime.result import Result

_STEP = 2  # masks are compared at every second pixel


@dataclass(frozen=True)
class Agreement:
    iou: float  # of each track with its counterpart over all frames; a track without one counts as zero
    labels: float  # the share of paired tracks that end with the same label
    tracks: int  # in the reference


@dataclass
class _Tube:
    shapes: dict[int, np.ndarray] = field(default_factory=dict)  # by frame: a mask or a box
    label: str = ""
    weight: float = 0.0

    def iou(self, other: "_Tube") -> float:
        shared = sum(_overlap(shape, other.shapes[at]) for at, shape in self.shapes.items() if at in other.shapes)
        total = sum(_overlap(shape, shape) for tube in (self, other) for shape in tube.shapes.values())
        return shared / (total - shared) if total else 1.0


def _overlap(first: np.ndarray, second: np.ndarray) -> float:
    return float(np.count_nonzero(first & second) if first.dtype == bool else shared_area(first, second))


def _tubes(results: Sequence[Result]) -> list[_Tube]:
    tubes: dict[int, _Tube] = defaultdict(_Tube)
    for frame, result in enumerate(results):
        for row, track in enumerate(result.ids):
            tube = tubes[track]
            tube.label = result.labels[row]
            if result.masks is None:
                tube.shapes[frame] = result.xyxy[row]
                tube.weight += 1
                continue
            tube.shapes[frame] = mask = result.masks[row, ::_STEP, ::_STEP]
            # Mere rounding can add or drop an object at the score threshold, so doubtful and tiny ones weigh little.
            certainty = max(float(result.scores[row]) - Options.score_threshold, 1e-3)
            tube.weight += certainty**2 * float(np.sqrt(mask.mean()))
    return list(tubes.values())


def compare_tracks(reference: Sequence[Sequence[Result]], candidate: Sequence[Sequence[Result]]) -> Agreement:
    """Each argument holds one list of results per stretch. Tracks are paired one to one, so a broken id costs too."""
    total = overlap = same_label = 0.0
    count = 0
    for expected, actual in zip(map(_tubes, reference), map(_tubes, candidate), strict=True):
        count += len(expected)
        total += sum(tube.weight for tube in expected + actual)
        table = np.array([[tube.iou(other) for other in actual] for tube in expected]).reshape(
            len(expected), len(actual)
        )
        for row, column in zip(*linear_sum_assignment(table, maximize=True), strict=True):
            weight = (expected[row].weight + actual[column].weight) * table[row, column]
            overlap += weight
            same_label += weight * (expected[row].label == actual[column].label)
    iou, labels = overlap / total if total else 1.0, same_label / overlap if overlap else 1.0
    return Agreement(round(float(iou), 4), round(float(labels), 4), count)

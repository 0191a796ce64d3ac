"""How well two trackers' whole tracks agree on the same frames."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.optimize import linear_sum_assignment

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
    masks: dict[int, np.ndarray] = field(default_factory=dict)  # by frame
    label: str = ""
    weight: float = 0.0

    def iou(self, other: "_Tube") -> float:
        shared = sum(np.count_nonzero(mask & other.masks[at]) for at, mask in self.masks.items() if at in other.masks)
        total = sum(np.count_nonzero(mask) for tube in (self, other) for mask in tube.masks.values())
        return float(shared / (total - shared)) if total else 1.0


def _tubes(results: Sequence[Result]) -> list[_Tube]:
    tubes: dict[int, _Tube] = defaultdict(_Tube)
    for frame, result in enumerate(results):
        assert result.masks is not None
        for track, label, score, mask in zip(result.ids, result.labels, result.scores, result.masks, strict=True):
            tube = tubes[track]
            tube.masks[frame], tube.label = mask[::_STEP, ::_STEP], label
            # Mere rounding can add or drop an object at the score threshold, so doubtful and tiny ones weigh little.
            certainty = max(float(score) - Options.score_threshold, 1e-3)
            tube.weight += certainty**2 * float(np.sqrt(np.count_nonzero(mask) / mask.size))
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

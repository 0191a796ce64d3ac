"""OTB's and UAV123's success and precision, GOT-10k's AO and SR, and how well `lost` is told."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from benchmarks.evaluation.outcomes import BoxOutcome
from benchmarks.evaluation.scores import Scores, success_curve
from runtime.boxes import from_xywh, paired_iou

PRECISE_WITHIN = 20  # pixels


def _iou(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return paired_iou(from_xywh(first), from_xywh(second))


def _bounded(boxes: np.ndarray, size: tuple[int, int]) -> np.ndarray:
    """As GOT-10k bounds them: a box that starts outside the frame is moved in, not cut."""
    start = boxes[:, :2].clip(0, size)
    return np.hstack([start, boxes[:, 2:].clip(0, size - start)])


def score_boxes(outcomes: Iterable[BoxOutcome]) -> Scores:
    """Frames without the target count only for `absent_lost`. Success and precision are means over sequences."""
    curves, precisions = {}, []
    pooled: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(2))  # the sum and the count, over all frames
    for outcome in outcomes:
        if len(outcome.track.boxes) < len(outcome.boxes):
            continue  # a test split
        present = outcome.track.present
        found, truth, lost = outcome.boxes[present], outcome.track.boxes[present], outcome.lost[present]
        overlaps, offsets = _iou(found, truth), found - truth
        curves[outcome.name] = success_curve(overlaps)
        precisions.append((np.linalg.norm(offsets[:, :2] + offsets[:, 2:] / 2, axis=1) <= PRECISE_WITHIN).mean())
        later = _iou(_bounded(found[1:], outcome.frame_size), _bounded(truth[1:], outcome.frame_size))
        samples = {
            **{"AO": later, "SR50": later > 0.5, "SR75": later > 0.75},
            "false_lost": lost[overlaps > 0.5],
            "absent_lost": outcome.lost[~present],
            "silent_miss": (overlaps == 0) & ~lost,
        }
        for name, values in samples.items():
            pooled[name] += values.sum(), len(values)
    if not curves:
        return Scores()
    curve = np.mean(list(curves.values()), 0)
    figures = {"success": float(curve.mean()), "precision": float(np.mean(precisions))}
    figures |= {name: float(total / count) for name, (total, count) in pooled.items() if count}
    return Scores(figures, {name: float(each.mean()) for name, each in curves.items()}, curve.tolist())

"""HOTA (Luiten and others, 2021) and CLEAR's count of id switches."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from benchmarks.evaluation.overlaps import Overlaps

ALPHAS = np.arange(1, 20) / 20
_SLACK = 1e-12


def hota_sums(overlaps: Overlaps) -> np.ndarray:
    """[3, alphas]: matches, matches plus misses plus false reports, and the matches' summed association.

    The sums of several videos add up.
    """
    iou = overlaps.iou
    lengths = (overlaps.true_areas > 0).sum(0)[:, None] + (overlaps.found_areas > 0).sum(0)
    shares = (iou / np.maximum(iou.sum(1, keepdims=True) + iou.sum(2, keepdims=True) - iou, _SLACK)).sum(0)
    alignment = shares / np.maximum(lengths - shares, _SLACK)
    matches = np.zeros((len(ALPHAS), *lengths.shape))
    for frame, (rows, columns) in zip(iou, overlaps.present, strict=True):
        chosen = linear_sum_assignment((alignment * frame)[np.ix_(rows, columns)], maximize=True)
        pairs = rows[chosen[0]], columns[chosen[1]]
        matches[:, pairs[0], pairs[1]] += frame[pairs] >= ALPHAS[:, None] - _SLACK
    hits, objects = matches.sum((1, 2)), np.count_nonzero(overlaps.true_areas) + np.count_nonzero(overlaps.found_areas)
    return np.stack([hits, objects - hits, (matches**2 / np.maximum(1, lengths - matches)).sum((1, 2))])


def hota(sums: np.ndarray) -> dict[str, float]:
    detection, association = sums[0] / np.maximum(1, sums[1]), sums[2] / np.maximum(1, sums[0])
    parts = {"HOTA": np.sqrt(detection * association), "DetA": detection, "AssA": association}
    return {name: float(values.mean()) for name, values in parts.items()}


def id_switches(overlaps: Overlaps) -> int:
    """How often a true object is matched, at IoU 0.5, to another id than the last time. A running match is kept."""
    last = np.full(overlaps.iou.shape[1], -1)
    running, switches = last.copy(), 0
    for frame, (rows, columns) in zip(overlaps.iou, overlaps.present, strict=True):
        if not len(rows) or not len(columns):
            continue
        iou = frame[np.ix_(rows, columns)]
        gains = (iou + 1000 * (running[rows, None] == columns)) * (iou >= 0.5 - _SLACK)
        running[:] = -1
        for row, column in zip(*linear_sum_assignment(gains, maximize=True), strict=True):
            if gains[row, column]:
                switches += int(last[rows[row]] not in (-1, columns[column]))
                running[rows[row]] = last[rows[row]] = columns[column]
    return switches

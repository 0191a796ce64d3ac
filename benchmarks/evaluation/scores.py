"""What scoring a dataset gives, whichever the task."""

from dataclasses import dataclass, field

import numpy as np

THRESHOLDS = np.linspace(0, 1, 21)


def success_curve(overlaps: np.ndarray) -> np.ndarray:
    """The share of frames whose IoU is above each threshold."""
    return (overlaps[:, None] > THRESHOLDS).mean(0)


@dataclass(frozen=True)
class Scores:
    figures: dict[str, float] = field(default_factory=dict)  # the headline first; none without annotations
    sequences: dict[str, float] = field(default_factory=dict)  # the headline figure of each
    success: list[float] = field(default_factory=list)

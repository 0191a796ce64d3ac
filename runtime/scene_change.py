"""Changes that a gate trained on the known objects' masks cannot see: cuts, lighting jumps and newcomers.

Images are small RGB thumbnails, in which sensor noise has averaged out.
"""

from collections.abc import Iterable

import cv2
import numpy as np

NOTICEABLE = 10  # a difference in any channel
FEW_PIXELS = 3
CUT_BELOW = 0.6  # continuity: the scene is another one
SMOOTH_ABOVE = 0.85  # between the two it may be a cut to a similar scene, or violent motion
LIGHTING_JUMP = 0.15  # of the mean brightness
NEWCOMER_CONTRAST = 20
NEWCOMER_PIXELS = 10
CHANGED_CONTRAST, CHANGED_SHARE = 30, 0.3
SURROUNDINGS = 0.35  # of an object's size: its shadow and loose parts are not newcomers


def _differs(first: np.ndarray, second: np.ndarray, level: int) -> np.ndarray:
    """[H, W] bool"""
    return cv2.inRange(cv2.absdiff(first, second), (0, 0, 0), (level, level, level)) == 0  # type: ignore[call-overload]


def is_still(key: np.ndarray, current: np.ndarray) -> bool:
    return bool(np.count_nonzero(_differs(key, current, NOTICEABLE)) < FEW_PIXELS)


def continuity(matched: np.ndarray, current: np.ndarray) -> float:
    """How well a grey frame follows from the one before. A correlation, so it finds cuts between dark scenes too."""
    noise = 4.0  # a variance that both share, so that two flat images correlate
    before, after, change = (
        cv2.meanStdDev(image)[1].item() ** 2
        for image in (matched, current, cv2.subtract(current, matched, dtype=cv2.CV_16S))
    )
    return float(((before + after - change) / 2 + noise) / np.sqrt((before + noise) * (after + noise)))


def is_lighting_jump(aligned: np.ndarray, current: np.ndarray) -> bool:
    before, after = np.array(cv2.mean(aligned)[:3]), np.array(cv2.mean(current)[:3])
    return bool((np.abs(after - before) > LIGHTING_JUMP * np.minimum(before, after) + 2).any())


def has_newcomer(key: np.ndarray, current: np.ndarray, known: Iterable[np.ndarray]) -> bool:
    """Whether anything differs from the key frame, away from the `known` objects' masks."""
    changed = _differs(key, current, NEWCOMER_CONTRAST)
    for mask in known:
        side = 2 * round(SURROUNDINGS * np.count_nonzero(mask) ** 0.5) + 5
        changed &= cv2.dilate(mask.view(np.uint8), np.ones((side, side), np.uint8)) == 0
    return bool(np.count_nonzero(changed) >= NEWCOMER_PIXELS)


def any_changed(aligned: np.ndarray, current: np.ndarray, known: Iterable[np.ndarray]) -> bool:
    """Whether any known object no longer looks as it did in the key frame, as when it is covered or gone."""
    changed = _differs(aligned, current, CHANGED_CONTRAST)
    return any(np.count_nonzero(changed & mask) > CHANGED_SHARE * np.count_nonzero(mask) for mask in known)

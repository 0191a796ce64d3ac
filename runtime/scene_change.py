"""Changes that a gate trained on the known objects' masks cannot see: cuts, lighting jumps and newcomers.

Images are small RGB thumbnails, in which sensor noise has averaged out.
"""

import cv2
import numpy as np

NOTICEABLE = 10  # a difference in any channel
FEW_PIXELS = 3
CUT_CORRELATION = 0.7
LIGHTING_JUMP = 0.15  # of the mean brightness
NEWCOMER_CONTRAST = 20
NEWCOMER_PIXELS = 10
SURROUNDINGS = 0.25  # of an object's size: its shadow and loose parts are not newcomers


def _differs(first: np.ndarray, second: np.ndarray, level: int) -> np.ndarray:
    """[H, W] bool"""
    return cv2.inRange(cv2.absdiff(first, second), (0, 0, 0), (level, level, level)) == 0  # type: ignore[call-overload]


def is_still(key: np.ndarray, current: np.ndarray) -> bool:
    return bool(np.count_nonzero(_differs(key, current, NOTICEABLE)) < FEW_PIXELS)


def is_cut(aligned: np.ndarray, current: np.ndarray) -> bool:
    """`aligned` is the key frame moved to the present. Correlation finds cuts between dark scenes too."""
    before, after = (cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32) for image in (aligned, current))
    before, after = before - before.mean(), after - after.mean()
    noise = 4.0  # so that two flat images correlate
    covariance = (before * after).mean() + noise
    return bool(covariance < CUT_CORRELATION * np.sqrt(((before**2).mean() + noise) * ((after**2).mean() + noise)))


def is_lighting_jump(key: np.ndarray, current: np.ndarray) -> bool:
    before, after = np.array(cv2.mean(key)[:3]), np.array(cv2.mean(current)[:3])
    return bool((np.abs(after - before) > LIGHTING_JUMP * np.minimum(before, after) + 2).any())


def has_newcomer(key: np.ndarray, current: np.ndarray, known: np.ndarray) -> bool:
    """On a fixed camera: whether something changed away from the `known` boxes, which are in thumbnail pixels."""
    changed = _differs(key, current, NEWCOMER_CONTRAST)
    margins = SURROUNDINGS * (known[:, 2:] - known[:, :2]) + 2
    for left, top, right, bottom in np.hstack([known[:, :2] - margins, known[:, 2:] + margins]).clip(0).astype(int):
        changed[top : bottom + 1, left : right + 1] = False
    return bool(np.count_nonzero(changed) >= NEWCOMER_PIXELS)

"""Changes that a gate trained on the known objects' masks cannot see: cuts, lighting jumps and newcomers.

Images are small RGB thumbnails, in which sensor noise has averaged out.
"""

from collections.abc import Iterable

import cv2
import numpy as np

from runtime.resize import shrink

NOTICEABLE = 10  # a difference in any channel
FEW_PIXELS = 3
UNCHANGED, LOCAL_SHARE = 3, 0.1  # grey levels; a change in less of the view than this is no cut
CUT_BELOW = 0.6  # continuity: the scene is another one
SMOOTH_ABOVE = 0.85  # between the two it may be a cut to a similar scene, or violent motion
LIGHTING_JUMP = 0.15  # of the mean brightness
NEWCOMER_CONTRAST = 20
NEWCOMER_PIXELS = 6
UNCOVERED = 0.7  # of a pixel's earlier difference from the empty scene
CHANGED_CONTRAST, CHANGED_SHARE = 30, 0.3
SURROUNDINGS = 0.35  # of an object's size: its shadow and loose parts are not newcomers


def _differs(first: np.ndarray, second: np.ndarray, level: int) -> np.ndarray:
    """[H, W] bool"""
    return cv2.inRange(cv2.absdiff(first, second), (0, 0, 0), (level, level, level)) == 0  # type: ignore[call-overload]


def is_still(key: np.ndarray, current: np.ndarray) -> bool:
    return bool(np.count_nonzero(_differs(key, current, NOTICEABLE)) < FEW_PIXELS)


def glimpse(frame: np.ndarray) -> np.ndarray:
    """A BGR frame in grey, too coarse to show noise or a pan."""
    return cv2.cvtColor(
        cv2.resize(shrink(frame, (128, 72)), (32, 18), interpolation=cv2.INTER_AREA), cv2.COLOR_BGR2GRAY
    )


def continuity(matched: np.ndarray, current: np.ndarray) -> float:
    """How well a grey frame follows from the one before. A correlation, so it finds cuts between dark scenes too."""
    if np.count_nonzero(cv2.absdiff(matched, current) > UNCHANGED) < LOCAL_SHARE * current.size:
        return 1.0  # on flat ground, one bright newcomer would outweigh all the rest
    noise = 4.0  # a variance that both share, so that two flat images correlate
    before, after, change = (
        cv2.meanStdDev(image)[1].item() ** 2
        for image in (matched, current, cv2.subtract(current, matched, dtype=cv2.CV_16S))
    )
    return float(((before + after - change) / 2 + noise) / np.sqrt((before + noise) * (after + noise)))


def is_relit(before: np.ndarray, after: np.ndarray, share: float = LIGHTING_JUMP) -> bool:
    """From two frames' mean colours."""
    return bool((np.abs(after - before) > share * np.minimum(before, after) + 2).any())


def relit(image: np.ndarray, current: np.ndarray) -> np.ndarray:
    """The image at the current frame's exposure. A camera changes that whenever something bright or dark comes in."""
    ratios = (current[::8, ::8] + np.float32(1)) / (image[::8, ::8] + np.float32(1))
    return cv2.convertScaleAbs(image, alpha=float(np.sort(ratios, None)[ratios.size // 2]))


def surroundings(masks: Iterable[np.ndarray], shape: tuple[int, ...]) -> np.ndarray:
    """[H, W] bool: what is on or near any of the masks."""
    near = np.zeros(shape, bool)
    for mask in masks:
        side = 2 * round(SURROUNDINGS * np.count_nonzero(mask) ** 0.5) + 5
        near |= cv2.dilate(mask.view(np.uint8), np.ones((side, side), np.uint8)).view(bool)
    return near


def _beyond(before: np.ndarray, current: np.ndarray, level: int, sway: int) -> np.ndarray:
    """[H, W] bool: what no change of exposure explains, nor a shift of `sway` pixels. A glare keeps its brightness."""
    lit = relit(before, current)
    low, high = cv2.min(before, lit), cv2.max(before, lit)
    if sway:
        block = np.ones((2 * sway + 1,) * 2, np.uint8)
        low, high = cv2.erode(low, block), cv2.dilate(high, block)
    return _differs(cv2.min(cv2.max(current, low), high), current, level)


def new_pixels(key: np.ndarray, current: np.ndarray) -> np.ndarray:
    return _beyond(key, current, NEWCOMER_CONTRAST, sway=1)


def uncovered(empty: np.ndarray, key: np.ndarray, current: np.ndarray) -> np.ndarray:
    """[H, W] bool: what is much more like the empty scene than it was in the key frame."""
    before, after = (cv2.cvtColor(cv2.absdiff(relit(empty, each), each), cv2.COLOR_RGB2GRAY) for each in (key, current))
    return after < UNCOVERED * before


def is_newcomer(pixels: np.ndarray) -> bool:
    return bool(np.count_nonzero(pixels) >= NEWCOMER_PIXELS)


def any_changed(aligned: np.ndarray, current: np.ndarray, known: Iterable[np.ndarray]) -> bool:
    """Whether any known object no longer looks as it did in the key frame, as when it is covered or gone."""
    changed = _beyond(aligned, current, CHANGED_CONTRAST, sway=0)
    return any(np.count_nonzero(changed & mask) > CHANGED_SHARE * np.count_nonzero(mask) for mask in known)

"""Watches for what the gate cannot see, as it knows only the tracked objects: newcomers, and objects that are gone."""

from collections.abc import Iterable

import cv2
import numpy as np

from runtime import scene_change
from runtime.boxes import grown
from runtime.motion import Motion

# The longest runs of reused frames while a new object could be coming in. They bound how late it is reported.
FIXED_CAMERA_RUN, MOVING_CAMERA_RUN = 2, 4
NEAR_MISS_RUN = 1  # where the network almost found one. Such a score flickers, so one look may be unlucky
SETTLED_RUN = 3  # after which the tracked objects' own pixels are checked
TRAIL = 12  # frames for which a place stays busy after an object or a change was in it
NEWS_MARGIN = 31  # the side, in small pixels, of the square that a change makes busy
NEAR_MISS_MARGIN = 4  # small pixels
FADED = 0.5  # of the key frame's brightness: a slow change of exposure that its colours no longer stand


class Watch:
    """Images, masks and boxes are of the small size."""

    def __init__(self, shape: tuple[int, ...]) -> None:
        self._busy = np.zeros(shape, np.uint8)  # frames left
        self._near_misses = np.zeros(shape, bool)
        self._empty: np.ndarray = np.zeros((*shape, 3), np.uint8)  # each place, as last seen while it was not busy
        self._seen_empty = np.zeros(shape, bool)

    def tick(self) -> None:
        self._busy -= self._busy > 0

    def note_key(self, key: np.ndarray, known: list[np.ndarray], near_misses: Iterable[np.ndarray]) -> None:
        self._busy[scene_change.surroundings(known, self._busy.shape)] = TRAIL
        self._near_misses[:] = False
        for box in near_misses:
            self._near_misses[grown(box.astype(int), NEAR_MISS_MARGIN)] = True
        kept = (self._busy > 0) & self._seen_empty
        self._empty = cv2.copyTo(scene_change.relit(self._empty, key), kept.view(np.uint8), key.copy())
        self._seen_empty |= self._busy == 0

    def wants_network(self, motion: Motion, known: list[np.ndarray], run: int) -> bool:
        """`run` counts the frames reused since anything moved."""
        current = motion.latest.small
        if scene_change.is_relit(motion.key.light, motion.latest.light, FADED):
            return True
        if run < MOVING_CAMERA_RUN and motion.camera_moves():
            return False
        if self._has_news(motion.key.small, current, known, run):
            return True
        if run < SETTLED_RUN:
            return False
        seen = motion.was_in_view()  # an object that is coming in is not a changed one
        return scene_change.any_changed(motion.aligned_key(), current, [mask & seen for mask in known])

    def _has_news(self, key: np.ndarray, current: np.ndarray, known: list[np.ndarray], run: int) -> bool:
        near = scene_change.surroundings(known, self._busy.shape)
        self._busy[near] = TRAIL
        news = scene_change.new_pixels(key, current) & ~near
        if run < FIXED_CAMERA_RUN:  # the network has just seen the busy places
            news &= (self._busy == 0) | (self._near_misses & (run >= NEAR_MISS_RUN))
        if scene_change.is_newcomer(news):
            news &= ~(self._seen_empty & scene_change.uncovered(self._empty, key, current))  # something leaving
        if not scene_change.is_newcomer(news):
            return False
        self._busy[cv2.dilate(news.view(np.uint8), np.ones((NEWS_MARGIN,) * 2, np.uint8)).view(bool)] = TRAIL
        return True

"""What is held may be the wrong thing, so for a while the rest of the view is searched for a better match.

That is so after a find on weak proof, and after a dip in which the box may have slid onto what passed in front.
"""

import math

import numpy as np

from runtime.box.course import Course
from runtime.box.search import Search
from runtime.box.sighting import Look, Sighting
from runtime.box.suspect import Suspect

FRAMES = 75
WINDOWS = 2  # in one frame
CONFIRMED, PATIENCE = 3, 8  # looks at a rival: the fewest and the most
HOPEFUL, AHEAD = 0.7, 1.15  # times the bar: to be looked at again, as a first look is a poor one, and to be taken
# The box head's confidence. It compares with looks from before the probation, so the held thing cannot teach it.
SURER, FAR_SURER = 0.03, 0.15  # a rival's lead: over a find, and over what was never lost
RECOVERED = 0.1  # below the usual
RATE = 0.3  # at which the held thing's is averaged
YOUNG = 5  # frames. A dip comes before most losses, and then says nothing


class Probation:
    def __init__(self, held: Sighting, course: Course, step: float, bar: float, before_dip: float = math.inf) -> None:
        """`step` is the side, in frame pixels, of the square that one look covers. `bar` is the best proof yet seen.

        `before_dip` is the usual confidence, if it was a dip that raised the doubt.
        """
        self._size, self._bar, self._confidence = course.settled_size, bar, held.confidence
        self._cleared_at, self._lead = before_dip - RECOVERED, SURER if before_dip == math.inf else FAR_SURER
        self._search, self._frames = Search(held.centre, course.frame_size, step, WINDOWS), 0
        self._rival: Suspect | None = None

    @property
    def is_over(self) -> bool:
        return (self._frames >= FRAMES or self._confidence > self._cleared_at) and self._rival is None

    @property
    def has_lasted(self) -> bool:
        return self._frames > YOUNG

    def note(self, held: Sighting) -> None:
        self._confidence += RATE * (held.confidence - self._confidence)

    def challenge(self, frame: np.ndarray, look: Look, held: np.ndarray) -> Sighting | None:
        """One frame's search away from the place `held`. Returns a rival once it is plainly the better."""
        self._frames += 1
        rival = self._follow(self._rival, frame, look, held) if self._rival else self._sweep(frame, look, held)
        self._rival = rival if rival and rival.proof > HOPEFUL * self._bar and rival.looks < PATIENCE else None
        if rival and rival.looks >= CONFIRMED and rival.proof > AHEAD * self._bar:
            return rival.sighting if rival.confidence > self._confidence + self._lead else None
        return None

    def _sweep(self, frame: np.ndarray, look: Look, held: np.ndarray) -> Suspect | None:
        roamed = (look(place, self._size, True, [held]) for place in self._search.next_places(hurried=True))
        best = max(filter(None, roamed), key=lambda each: each.proof, default=None)
        seen = best and best.proof > HOPEFUL * self._bar and look(best.centre, best.size, ignored=[held])
        return Suspect(frame, seen, self._size, self._frames, stranger=False) if seen else None

    def _follow(self, rival: Suspect, frame: np.ndarray, look: Look, held: np.ndarray) -> Suspect | None:
        rival.follow(frame)
        seen = look(rival.centre, rival.size, ignored=[held])
        if not (seen and rival.is_at(seen.centre)):
            return None
        rival.take(frame, seen, self._frames)
        return rival

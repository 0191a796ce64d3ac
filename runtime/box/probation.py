"""What was found on weak proof may be a look-alike, so for a while the rest of the view is searched for a better."""

import numpy as np

from runtime.box.course import Course
from runtime.box.search import Search
from runtime.box.sighting import Look, Sighting
from runtime.box.suspect import Suspect

FRAMES = 75
WINDOWS = 2  # in one frame
CONFIRMED, PATIENCE = 3, 8  # looks at a rival: the fewest and the most
HOPEFUL, AHEAD = 0.7, 1.15  # times the bar: to be looked at again, as a first look is a poor one, and to be taken
SURER = 0.03  # of the box head's confidence. It compares with the first frame, so a wrong find cannot teach it
RATE = 0.3  # at which the held thing's confidence is averaged


class Probation:
    def __init__(self, found: Sighting, course: Course, step: float, bar: float) -> None:
        """`bar` is the best proof yet seen. `step` is the side, in frame pixels, of the square one look covers."""
        self._size, self._bar, self._confidence = course.settled_size, bar, found.confidence
        self._search, self._frames = Search(found.centre, course.frame_size, step, WINDOWS), 0
        self._rival: Suspect | None = None

    @property
    def is_over(self) -> bool:
        return self._frames >= FRAMES and self._rival is None

    def note(self, held: Sighting) -> None:
        self._confidence += RATE * (held.confidence - self._confidence)

    def challenge(self, frame: np.ndarray, look: Look, held: np.ndarray) -> Sighting | None:
        """One frame's search away from the place `held`. Returns a rival once it is plainly the better."""
        self._frames += 1
        rival = self._follow(self._rival, frame, look, held) if self._rival else self._sweep(frame, look, held)
        self._rival = rival if rival and rival.proof > HOPEFUL * self._bar and rival.looks < PATIENCE else None
        if rival and rival.looks >= CONFIRMED and rival.proof > AHEAD * self._bar:
            return rival.sighting if rival.confidence > self._confidence + SURER else None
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

"""Where a lost target cannot be: farther than it can have got, or in a thing that was in view beside it."""

import math

import numpy as np

from runtime.box.course import Course
from runtime.box.extent import is_far
from runtime.box.follower import Follower
from runtime.box.neighbours import was_beside
from runtime.box.sighting import Sighting

SURROUNDINGS = 6  # times the target's size: the patch that shows how the camera moves
SAME_VIEW = 0.6  # that patch's correlation from one frame to the next
FIRST_REACH, PACE = 1.5, 0.15  # target sides: at once, and with each frame on top of its last speed
WATCHED = 15  # frames, after which the target may be anywhere
AT_ONCE, IN_PLACE = 3, 0.8  # frames and target sides: no neighbour comes this near this soon


def surroundings(frame: np.ndarray, centre: np.ndarray, size: np.ndarray) -> Follower:
    return Follower(frame, centre, np.full(2, SURROUNDINGS * math.sqrt(size[0] * size[1])))


class Reach:
    def __init__(self, course: Course, view: Follower, clear: Sighting | None) -> None:
        """`view` holds the target's surroundings when it was last seen. `clear` is the last sure sighting of it."""
        self._origin, self._size, self._view, self._clear = course.centre, course.settled_size, view, clear
        side = math.sqrt(self._size[0] * self._size[1])
        self._radius, self._pace = FIRST_REACH * side, PACE * side + math.hypot(*course.heading)  # frame pixels
        self._now = 0

    def widen(self, frame: np.ndarray, now: int, anywhere: bool) -> None:
        """`now` counts lost frames. After a jolt of the camera or a covered lens too, the target may be anywhere."""
        self._now = now
        if self._radius < math.inf:
            place, likeness = self._view.find(frame, self._origin)
            steady = likeness > SAME_VIEW and now <= WATCHED and not anywhere
            self._radius += self._pace + math.dist(place, self._origin) if steady else math.inf
            self._view = surroundings(frame, self._origin, self._size)

    def allows(self, frame: np.ndarray, thing: Sighting) -> bool:
        return math.dist(thing.centre, self._origin) <= self._radius and not self.was_beside(frame, thing)

    def was_beside(self, frame: np.ndarray, thing: Sighting) -> bool:
        is_in_place = self._now <= AT_ONCE and not is_far(thing.centre, self._origin, self._size, IN_PLACE)
        if self._clear is None or is_in_place or self._now > WATCHED:
            return False
        return was_beside(self._clear, frame, thing)

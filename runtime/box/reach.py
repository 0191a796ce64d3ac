"""Where a lost target cannot be: farther than it can have got, or in a thing that was there when it vanished."""

import math

import numpy as np

from runtime.box.course import Course
from runtime.box.crops import Window
from runtime.box.extent import is_far
from runtime.box.follower import TARGET_SIDE, Follower

SURROUNDINGS = 6  # times the target's size: the patch that shows how the camera moves
SAME_VIEW = 0.6  # that patch's correlation from one frame to the next
FIRST_REACH, PACE = 1.5, 0.15  # target sides: at once, and with each frame on top of its last speed
WATCHED = 15  # frames, after which the target may be anywhere
KEPT, SHIFTED = 18, 10  # target sides: the square of the first lost frame that is kept, and that is searched
SAME_THING = 0.85  # a correlation
ITSELF = 1.0  # target sides. This near its last place, the first lost frame may still show a part of the target


def surroundings(frame: np.ndarray, centre: np.ndarray, size: np.ndarray) -> Follower:
    return Follower(frame, centre, np.full(2, SURROUNDINGS * math.sqrt(size[0] * size[1])))


class Reach:
    def __init__(self, course: Course, view: Follower) -> None:
        """`view` holds the target's surroundings when it was last seen."""
        self._origin, self._size, self._view = course.centre, course.settled_size, view
        side = math.sqrt(self._size[0] * self._size[1])
        self._radius, self._pace = FIRST_REACH * side, PACE * side + math.hypot(*course.heading)  # frame pixels
        self._kept = Window(course.centre, TARGET_SIDE / side, KEPT * TARGET_SIDE)

    def widen(self, frame: np.ndarray, now: int, anywhere: bool) -> None:
        """`now` counts lost frames. After a jolt of the camera or a covered lens too, the target may be anywhere."""
        if now == 1:
            self._first = self._kept.cut(frame)[0]
        if self._radius < math.inf:
            place, likeness = self._view.find(frame, self._origin)
            steady = likeness > SAME_VIEW and now <= WATCHED and not anywhere
            self._radius += self._pace + math.dist(place, self._origin) if steady else math.inf
            self._view = surroundings(frame, self._origin, self._size)

    def holds(self, place: np.ndarray) -> bool:
        return math.dist(place, self._origin) <= self._radius

    def was_there(self, frame: np.ndarray, centre: np.ndarray, size: np.ndarray) -> bool:
        """Whether the first lost frame shows the same thing, near the same place."""
        place = self._kept.to_crop(centre)
        if not ((place > 0) & (place < self._kept.side)).all():
            return False
        thing = Follower(self._kept.cut(frame)[0], place, size * self._kept.zoom)
        before, likeness = thing.find(self._first, place, SHIFTED * TARGET_SIDE)
        return likeness > SAME_THING and is_far(self._kept.to_frame(before), self._origin, self._size, ITSELF)

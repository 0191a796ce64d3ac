"""Finds a lost target again. The more that other things in view resemble it, the more proof that takes."""

from collections import deque
from itertools import cycle
from typing import NamedTuple

import numpy as np

from runtime.box.course import Course
from runtime.box.extent import bounded, is_far
from runtime.box.search import Search
from runtime.box.sighting import Look, Sighting
from runtime.box.trust import Trust

NEAR = 1.0  # target sides
FRESH = 10  # lost frames, after which the last place says nothing
SURVEYED = 15  # frames in which a sweep sees the surroundings
SCALES = (1.0, 0.7, 1.4)  # a target may have come nearer or gone farther while it was lost
COASTING = 0.9  # of its speed, from one lost frame to the next
CONFIRMATIONS, DOUBTFUL_CONFIRMATIONS = 3, 6  # frames in a row that a lead must pass
AHEAD, STANDS_OUT = 1.3, 1.8  # times the proof of all else, for strong proof and for weak
ROAMING_PROOF = 0.8  # a roaming look flatters a thing, as the box head has no say in it
REMEMBERED = 250  # looks, or two sweeps' if that is more


class _Seen(NamedTuple):
    frame: int
    centre: np.ndarray
    proof: float


class _Lead(NamedTuple):
    centre: np.ndarray
    size: np.ndarray
    passes: int = 0


class Recovery:
    def __init__(self, trust: Trust, course: Course, step: float) -> None:
        """`step` is the side, in frame pixels, of the square that one look covers."""
        self._trust, self._frame_size, self._size = trust, course.frame_size, course.settled_size
        self._anchor, self._heading = course.centre, course.heading  # where the target should be
        self._sizes = cycle([size for scale in SCALES for size in (course.size, scale * self._size)])
        self._search = Search(course.centre, course.frame_size, step)
        self._seen: deque[_Seen] = deque(maxlen=max(REMEMBERED, 2 * len(self._search)))
        self._lead: _Lead | None = None
        self._frames = self._covered_at = 0  # lost frames; and those that the first whole sweep took

    def seek(self, look: Look) -> Sighting | None:
        """One frame's search. Returns the target once it is certain."""
        self._frames, self._heading = self._frames + 1, COASTING * self._heading
        self._anchor = np.clip(self._anchor + self._heading, 0, self._frame_size)
        lead, self._lead = self._lead or _Lead(self._anchor, next(self._sizes)), None
        if lead.passes and self._frames <= FRESH and is_far(lead.centre, self._anchor, self._size, NEAR):
            # A trace of the target on its course counts for more than a better match that it cannot have reached.
            trace = look(self._anchor, size := next(self._sizes))
            if trace and self._is_on_course(trace) and self._trust.hints(trace.evidence):
                lead = _Lead(self._anchor, size)
        if (sighting := self._best_candidate(look, lead)) is None:
            return None
        self._seen.append(_Seen(self._frames, sighting.centre, sighting.proof))
        centre, size = bounded(sighting.centre, np.sqrt(sighting.size * sighting.sought_size), self._frame_size)
        if needed := self._passes_needed(sighting):
            passes = 1 + (0 if is_far(sighting.centre, lead.centre, lead.size, 2 * NEAR) else lead.passes)
            if passes >= needed:
                return sighting
            self._lead = _Lead(centre, size, passes)
        if not self._is_far(sighting) and self._trust.hints(self._weight(sighting)):
            self._anchor = centre
        return None

    def _best_candidate(self, look: Look, lead: _Lead) -> Sighting | None:
        sighting = look(lead.centre, lead.size)
        if sighting and self._is_on_course(sighting) and self._trust.hints(sighting.evidence):
            return sighting
        if not self._search.has_covered_frame:
            self._covered_at = self._frames
        places = self._search.next_places(hurried=lead.passes > 0)
        roamed = list(filter(None, (look(place, self._size, roaming=True) for place in places)))
        self._seen.extend(_Seen(self._frames, each.centre, ROAMING_PROOF * each.proof) for each in roamed)
        best = _best(*roamed, sighting)
        if best and best is not sighting and (self._trust.passes(best.proof, far=False) or self._stands_out(best)):
            return _best(sighting, look(best.centre, best.size))  # a fairer test than one from some crop's edge
        return sighting

    def _passes_needed(self, sighting: Sighting) -> int | None:
        if not self._is_strong(sighting):
            return DOUBTFUL_CONFIRMATIONS if self._stands_out(sighting) else None
        plain = self._trust.is_plain(self._weight(sighting))
        if self._is_far(sighting):  # the longer wait gives the sweep time to find a better one
            return CONFIRMATIONS if plain and self._frames > SURVEYED else DOUBTFUL_CONFIRMATIONS
        return 1 if plain else CONFIRMATIONS

    def _is_far(self, sighting: Sighting) -> bool:
        return is_far(sighting.centre, self._anchor, self._size, NEAR)

    def _is_on_course(self, sighting: Sighting) -> bool:
        return self._frames <= FRESH and not self._is_far(sighting) and self._trust.is_possible(sighting.proof)

    def _weight(self, sighting: Sighting) -> float:
        return sighting.evidence if self._is_on_course(sighting) else sighting.proof

    def _is_strong(self, sighting: Sighting) -> bool:
        weight, far = self._weight(sighting), self._is_far(sighting)
        if not self._trust.passes(weight, far):
            return False
        if self._is_on_course(sighting) or self._trust.is_plain(weight):
            return True
        return (self._frames > SURVEYED or not far) and weight > AHEAD * self._clutter(sighting)

    def _stands_out(self, sighting: Sighting) -> bool:
        """Weak proof must also be new: nothing that the first whole sweep saw can be taken on it."""
        if self._frames <= max(SURVEYED, self._covered_at) or not self._trust.is_possible(sighting.proof):
            return False
        return sighting.proof > STANDS_OUT * self._clutter(sighting, self._covered_at)

    def _clutter(self, sighting: Sighting, until: int = 0) -> float:
        """The best proof of anything else. What has long been in view, and not been taken, is not the target."""
        old = max(until, self._frames - SURVEYED - 1)
        for each in sorted(self._seen, key=lambda each: -each.proof):
            if each.frame <= old or is_far(each.centre, sighting.centre, self._size, NEAR):
                return each.proof
        return 0.0


def _best(*sightings: Sighting | None) -> Sighting | None:
    return max(filter(None, sightings), key=lambda each: each.proof, default=None)

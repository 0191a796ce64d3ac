"""Finds a lost target again. The more that other things in view resemble it, the more proof that takes."""

import math
from collections.abc import Callable
from functools import partial
from itertools import cycle, filterfalse
from typing import NamedTuple

import numpy as np

from runtime.box.course import Course
from runtime.box.extent import bounded, is_at_edge, is_far
from runtime.box.lineup import Lineup
from runtime.box.past import Past
from runtime.box.probation import Probation
from runtime.box.reach import Reach
from runtime.box.search import SWEEP_FRAMES, Search
from runtime.box.sighting import Look, Sighting
from runtime.box.suspect import Marks, Suspect, size_fit
from runtime.box.trust import Trust
from runtime.scene_change import CUT_BELOW, continuity, glimpse

NEAR = 1.0  # target sides
FRESH = 10  # lost frames, after which the last place says little
EARLY = 5  # lost frames: what is seen elsewhere this soon was probably there before
SURVEYED = 15  # frames in which a sweep sees the surroundings
SCALES = (1.0, 0.7, 1.4)  # a target may have come nearer or gone farther while it was lost
COASTING = 0.9  # of its speed, from one lost frame to the next
TRACED, CONFIRMED, DOUBTFUL = 3, 4, 6  # looks in a row
TRACE_SHARE = 0.9  # of a trace's evidence, as the edge of what hides a target has some too
ROUGH_LOOK = 1.6  # a roaming look fits no box, and so may understate the proof by this much
BEYOND_DOUBT = 0.9  # this share of a find's proof must still be plain, or it is put on probation
AT_HOME = 1.2  # times the proof, where the target was expected
CLEAR_LEAD = 1.1  # times the next lead's proof
GROWN = 2.5  # times the proof that a thing had before: it has just come out
NEWCOMER = 0.52  # of the usual proof, for what has. With less, more targets are found, and twice the strangers
NEWCOMER_DOUBT, BYSTANDER_DOUBT = 0.3, 0.07  # how far the box head's confidence may be below the usual
MARGIN = 2  # target sides. Lost this near an edge, it may have left the frame; this near a thing at one, it may be that
PLAIN_AHEAD, AHEAD, STANDS_OUT = 0.9, 1.05, 1.8  # times the lineup's bar: for plain proof, for strong and for weak
GONE_OUT, GONE = 40, 100  # searched frames, for a target that went out by an edge and for any: others will pass by now
SAME_COLOURS = 0.8  # the overlap with the target's that a thing needs from then on


class Find(NamedTuple):
    sighting: Sighting
    probation: Probation | None


class Recovery:
    def __init__(
        self, trust: Trust, course: Course, step: float, reach: Reach, past: Past, overlap: Callable[..., float]
    ) -> None:
        """`step` is the side, in frame pixels, of the square that one look covers. `overlap` is the palette's."""
        self._trust, self._course, self._step, self._past, self._overlap = trust, course, step, past, overlap
        self._size, self._last_size = course.settled_size, course.size
        self._anchor, self._heading = course.centre, course.heading  # where the target should be
        self._sizes = cycle([size for scale in SCALES for size in (course.size, scale * self._size)])
        self._search, self._reach = Search(course.centre, course.frame_size, step), reach
        self._lineup = Lineup(trust, self._size, reach)
        self._traces, self._trace_size = 0, self._size
        self._glimpse: np.ndarray | None = None
        self._frames = self._opened_at = self._surveyed_at = 0  # all count lost frames
        self._astray_at = -math.inf  # the last in which the target may have been in view, anywhere

    @property
    def has_new_view(self) -> bool:
        """Whether the last frame that was searched did not follow from the one before it."""
        return self._opened_at == self._frames

    def seek(self, frame: np.ndarray, look: Look, anywhere: bool) -> Find | None:
        """One frame's search. `anywhere` says that the last place is no guide, as after a gap in time."""
        self._frames, self._heading = self._frames + 1, COASTING * self._heading
        self._anchor = np.clip(self._anchor + self._heading, 0, self._course.frame_size)
        self._reach.widen(frame, self._frames, anywhere)
        if self._is_new_view(frame):
            self._search.start_again()
            self._opened_at = self._frames
        if anywhere or self.has_new_view:
            self._astray_at = self._frames
        self._lineup.follow(frame, self._frames, partial(self._marks, look))
        fresh, odd = self._frames <= FRESH, self._frames % 2 == 1
        if fresh or odd:
            ignored = [each.centre for each in self._lineup.suspects if not fresh or self._is_far(each.centre)]
            near = look(self._anchor, self._trace_size if self._traces else next(self._sizes), ignored=ignored)
            if near and fresh and self._is_trace(near) and not self._reach.was_beside(frame, near):
                return self._find(near, near.proof) if self._confirms(near) else None
            if near:
                self._lineup.admit(near)
        self._traces = 0
        self._lineup.check(look, others=fresh or not odd)
        self._sweep(look)
        lead = self._decide()
        return self._find(lead.sighting, lead.proof, doubtful=lead.is_bystander) if lead else None

    def _find(self, sighting: Sighting, proof: float, doubtful: bool = False) -> Find:
        if not doubtful and (self._frames <= EARLY or self._trust.is_plain(BEYOND_DOUBT * proof)):
            return Find(sighting, None)
        bar = max(proof, self._lineup.bar, self._trust.pass_mark(far=True))
        return Find(sighting, Probation(sighting, self._course, self._step, bar))

    def _is_new_view(self, frame: np.ndarray) -> bool:
        """As when a lens is uncovered. A dark one may be full of noise, so blank crops do not tell."""
        before, self._glimpse = self._glimpse, glimpse(frame)
        return before is not None and continuity(before, self._glimpse) < CUT_BELOW

    def _marks(self, look: Look, sighting: Sighting) -> Marks | None:
        has_left = is_at_edge(self._anchor, MARGIN * self._size, self._course.frame_size)
        may_enter = has_left or not is_far(sighting.centre, self._anchor, self._size, MARGIN)
        depth = self._frames - max(2, self._opened_at)  # the first lost frame is not kept
        if (before := self._past.proof_before(sighting, self._size, look, depth, may_enter)) is None:
            return None
        return Marks(GROWN * before, self._trust.share(NEWCOMER))

    def _is_far(self, place: np.ndarray) -> bool:
        return is_far(place, self._anchor, self._size, NEAR)

    def _is_trace(self, sighting: Sighting) -> bool:
        """One on the target's course counts for more than a better match elsewhere."""
        is_alike = self._trust.is_possible(sighting.proof) and self._trust.hints(sighting.evidence)
        return is_alike and not self._is_far(sighting.centre)

    def _confirms(self, trace: Sighting) -> bool:
        evidence = trace.evidence * max(size_fit(trace, self._size), size_fit(trace, self._last_size))
        self._anchor, self._trace_size = bounded(trace.centre, trace.next_size, self._course.frame_size)
        self._traces = self._traces + 1 if self._trust.passes(TRACE_SHARE * evidence, far=False) else 0
        return self._traces >= (1 if self._trust.is_plain(evidence) else TRACED)

    def _sweep(self, look: Look) -> None:
        lineup = self._lineup
        if not (self._search.has_covered_frame or self._opened_at):
            self._surveyed_at = self._frames
        news = any(each.born >= self._frames - 2 and self._trust.passes(each.proof, False) for each in lineup.suspects)
        places = self._search.next_places(hurried=news or self._is_opening())
        roamed = list(filter(None, (look(place, self._size, True, lineup.places()) for place in places)))
        for rank, each in enumerate(sorted(roamed, key=lambda each: -each.proof)[:2]):
            worth = self._trust.passes(each.proof, False) if rank else self._trust.is_possible(ROUGH_LOOK * each.proof)
            # A second look is a fairer test than one from some crop's edge.
            if worth and lineup.is_new(each) and (seen := look(each.centre, each.size, ignored=lineup.places())):
                lineup.admit(seen)

    def _is_opening(self) -> bool:
        """After a covered lens all is new, and the first thing that the sweep finds may not be the best."""
        recent = self._opened_at > 0 and self._frames - self._opened_at < SWEEP_FRAMES
        return recent and not self._search.has_covered_frame

    def _weight(self, suspect: Suspect) -> float:
        return suspect.standing * (1 if self._is_away(suspect) else AT_HOME)

    def _is_away(self, suspect: Suspect) -> bool:
        """What came out where the target vanished keeps the benefit of that as it moves off."""
        return self._is_far(suspect.centre) and self._is_far(suspect.first_place)

    def _is_passer_by(self, suspect: Suspect) -> bool:
        """The networks match any person to any other, and whoever walks in has just come out."""
        went_out = is_at_edge(self._anchor, self._size / 2, self._course.frame_size)
        is_long_gone = self._frames - self._opened_at > (GONE_OUT if went_out else GONE)
        return is_long_gone and self._overlap(suspect.sighting.image, suspect.sighting.box) < SAME_COLOURS

    def _decide(self) -> Suspect | None:
        leads = sorted(filterfalse(self._is_passer_by, self._lineup.leads()), key=self._weight, reverse=True)
        if not leads or leads[0].checked < self._frames or self._is_opening():
            return None
        lead, rival = leads[0], max(map(self._weight, leads[1:]), default=0.0)
        needed = self._looks_needed(lead, rival) if self._weight(lead) > CLEAR_LEAD * rival else None
        return lead if needed and lead.looks >= needed else None

    def _looks_needed(self, lead: Suspect, rival: float) -> int | None:
        weight, far, bar = self._weight(lead), self._is_away(lead), self._lineup.bar
        strong, hasty = self._trust.passes(lead.proof, far), far and self._frames <= SURVEYED
        doubt = self._trust.usual_confidence - lead.confidence
        if lead.has_emerged and not hasty:
            return CONFIRMED if doubt < NEWCOMER_DOUBT else None
        if lead.is_bystander and lead.born > self._astray_at + SURVEYED and doubt > BYSTANDER_DOUBT:
            return None
        if strong and self._trust.is_plain(lead.proof) and weight > PLAIN_AHEAD * bar:
            return DOUBTFUL if hasty else CONFIRMED  # the longer wait gives the sweep time to find a better one
        if lead.refused or hasty or (far and lead.born <= EARLY):
            return None
        if strong and weight > AHEAD * bar:
            return DOUBTFUL if far else CONFIRMED
        is_new = lead.born > max(EARLY, self._surveyed_at) and self._frames > SURVEYED
        return DOUBTFUL if is_new and weight > STANDS_OUT * max(bar, rival) else None

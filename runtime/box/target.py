"""One target from frame to frame: carried by the gate, measured by the network, or lost and searched for."""

from functools import partial

import numpy as np

from runtime.box.course import Course
from runtime.box.cover import is_covered
from runtime.box.extent import corners_in, is_far, trackable
from runtime.box.follower import FOLLOW_ABOVE, Follower
from runtime.box.matcher import CERTAIN, Matcher
from runtime.box.palette import Palette
from runtime.box.past import Past
from runtime.box.probation import Probation
from runtime.box.reach import Reach, surroundings
from runtime.box.recovery import Recovery
from runtime.box.sighting import Look, Sighting, sight
from runtime.box.trust import Trust
from runtime.options import Options
from runtime.timing import Stopwatch

MAX_REUSE = 8
SIZE_RATE, CROWDED_SIZE_RATE, LARGEST_GROWTH = 0.6, 0.1, 1.3  # in one frame
CATCH_UP_RATE, HELD = 0.9, 2  # for a size that the gate has held for this many frames
SHARP_SIDE = 20  # pixels. A smaller target's measured size is too noisy to catch up with
FIRST_RUN, SHORTEST_RUN, RUN_GAIN = 3, 1, 2  # reused frames
DRIFTED = 0.17  # of the box's size, between the gate's edges and the network's
SAME_PATCH, SAME_COLOURS = 0.75, 0.85
JUMP = 0.8  # target sides


def _blind(*_: object, **__: object) -> None:
    """A look that sees nothing."""


class Target:
    def __init__(
        self, matcher: Matcher, options: Options, past: Past, frame: np.ndarray, centre: np.ndarray, size: np.ndarray
    ) -> None:
        self.matcher, self._trust, self._past = matcher, Trust(matcher.thresholds), past
        self._threshold, max_reuse = options.gate_limits(matcher.gate_threshold, MAX_REUSE)
        self._max_reuse = max_reuse if options.gate and self._threshold < 1 else 0
        tracked = trackable(size)
        self._share = size / tracked  # a tiny or thin box is tracked inside a larger one
        self._course = Course(centre, tracked, np.array(frame.shape[1::-1], float))
        self._recovery: Recovery | None = None
        self._probation: Probation | None = None
        self._clear: Sighting | None = None  # the last that left no doubt
        self._follower, self._sure = Follower(frame, centre, tracked), True
        self._view = surroundings(frame, centre, tracked)
        self.score, self.age, self._run = 1.0, 0, min(FIRST_RUN, self._max_reuse)
        window = matcher.window(centre, tracked)
        self._palette = Palette(window.cut(frame), window.box(centre, tracked))
        matcher.start(frame, centre, tracked)

    @property
    def lost(self) -> bool:
        return self._recovery is not None

    def corners(self) -> np.ndarray:
        return corners_in(self._course.centre, self._share * self._course.size, self._course.frame_size)

    def update(self, frame: np.ndarray, must_compute: bool, stopwatch: Stopwatch) -> bool:
        """Returns whether the network was skipped."""
        self.age += 1
        course, look = self._course, partial(sight, self.matcher, self._palette, stopwatch, frame=frame)
        if frame.shape[1::-1] != tuple(course.frame_size):
            course.reframe(np.array(frame.shape[1::-1], float))
            must_compute, self._probation = True, None
            if self.lost:
                self._lose()
        on_probation = self._probation is not None
        if self._recovery is None:
            if self._changes_to_rival(frame, look):
                return False
            expected = course.expected()
            place, likeness = self._follower.find(frame, expected)
            stopwatch.lap("gate")
            if likeness > self._threshold and self._sure and not must_compute and self.age <= self._run:
                course.move(place)
                return not on_probation
            self._track(frame, look, place if likeness > FOLLOW_ABOVE else expected, likeness)
            stopwatch.lap("learn")
        if self._recovery is not None:
            self._seek(self._recovery, frame, _blind if is_covered(frame, self._palette.light) else look, must_compute)
        return False

    def _seek(self, recovery: Recovery, frame: np.ndarray, look: Look, after_gap: bool) -> None:
        # If what was just lost was the wrong thing, the target need not be near it.
        anywhere = after_gap or (self._probation is not None and self._probation.has_lasted)
        if found := recovery.seek(frame, look, anywhere):
            self._probation = found.probation or self._probation
            self._jump(frame, found.sighting)
        elif recovery.has_new_view and (unmoved := self._unmoved(frame, look)):
            self._jump(frame, unmoved)

    def _unmoved(self, frame: np.ndarray, look: Look) -> Sighting | None:
        """A lens may be uncovered on the very picture that was tracked last. That needs no more proof than it did."""
        place, likeness = self._follower.find(frame, self._course.centre)
        sighting = look(place, self._course.size) if likeness > SAME_PATCH else None
        if sighting is None or is_far(sighting.centre, place, self._course.size, JUMP):
            return None
        return sighting if self._trust.keeps(sighting.evidence, False) else None

    def _changes_to_rival(self, frame: np.ndarray, look: Look) -> bool:
        if self._probation is None:
            return False
        rival = self._probation.challenge(frame, look, self._course.expected())
        if rival or self._probation.is_over:
            self._probation = None
        if rival:
            self._jump(frame, rival)
        return rival is not None

    def _jump(self, frame: np.ndarray, sighting: Sighting) -> None:
        self._course.stop()
        self._course.centre, self._recovery = sighting.centre, None
        self._accept(frame, sighting)

    def _track(self, frame: np.ndarray, look: Look, expected: np.ndarray, likeness: float) -> None:
        sighting = look(expected, self._course.size)
        if sighting is None or not self._believes(sighting, expected, likeness):
            self._lose()
            return
        self._pace(expected, sighting)
        if self._probation is None and self._trust.dips(sighting.evidence, sighting.confidence):
            bar, usual = self._trust.pass_mark(far=True), self._trust.usual_confidence
            self._probation = Probation(sighting, self._course, self._step(), bar, usual)
        self._accept(frame, sighting)
        if sighting.peak.contested:
            return
        is_changing = sighting.colour > SAME_COLOURS and not self._trust.is_plain(sighting.evidence)
        self.matcher.learn(sighting.box, urgent=sighting.peak.distracted or is_changing)
        if self._probation:  # the colours and looks that a rival is judged by stay as they were
            return
        self._palette.learn(sighting.image, sighting.box)
        if self._sure and not sighting.peak.distracted and sighting.confidence < CERTAIN:
            self.matcher.note_looks(sighting.box)

    def _believes(self, sighting: Sighting, expected: np.ndarray, likeness: float) -> bool:
        if is_far(sighting.centre, expected, self._course.size, JUMP):
            return self._trust.keeps(sighting.evidence, False) and self._trust.passes(sighting.proof, far=True)
        if likeness > SAME_PATCH:
            return self._trust.keeps(sighting.evidence, sighting.colour > SAME_COLOURS)
        return self._trust.keeps(sighting.evidence, False) and self._trust.is_possible(sighting.proof)

    def _pace(self, expected: np.ndarray, sighting: Sighting) -> None:
        """Runs of reused frames grow while the network agrees with them. A patch can stick to the background."""
        edges = np.abs(sighting.centre - expected) + np.abs(sighting.size - self._course.size) / 2
        drift = float((edges / self._course.size).max())
        if drift > DRIFTED:
            self._run = min(self._run, max(SHORTEST_RUN, int((self.age - 1) * DRIFTED / drift)))
        elif self.age > self._run:
            self._run = min(self._max_reuse, self._run + RUN_GAIN)

    def _accept(self, frame: np.ndarray, sighting: Sighting) -> None:
        growth = np.clip(sighting.size / sighting.sought_size, 1 / LARGEST_GROWTH, LARGEST_GROWTH)
        self._course.measure(sighting.centre, sighting.sought_size * growth ** self._size_rate(sighting))
        self._follower = Follower(frame, self._course.centre, self._course.size)
        self._view = surroundings(frame, self._course.centre, self._course.size)
        self._sure = self._trust.is_sure(sighting.evidence) and not sighting.peak.contested
        if self._sure:
            self._clear = sighting
        self._trust.note(sighting.evidence, sighting.confidence)
        if self._probation:
            self._probation.note(sighting)
        self.score, self.age = min(1.0, sighting.evidence), 0

    def _size_rate(self, sighting: Sighting) -> float:
        if sighting.peak.distracted:
            return CROWDED_SIZE_RATE
        is_clear = self._trust.is_sure(sighting.evidence) and sighting.size.prod() > SHARP_SIDE**2
        return CATCH_UP_RATE if is_clear and self.age > HELD else SIZE_RATE

    def _step(self) -> float:
        return self.matcher.span(self._course.settled_size)

    def _lose(self) -> None:
        reach = Reach(self._course, self._view, self._clear)
        self._recovery = Recovery(self._trust, self._course, self._step(), reach, self._past, self._palette.overlap)
        self.score = 0.0
        self._course.stop()

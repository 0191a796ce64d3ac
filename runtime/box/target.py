"""One target from frame to frame: carried by the gate, measured by the network, or lost and searched for."""

from collections.abc import Iterator

import numpy as np

from runtime.box.extent import bounded, corners_in, trackable
from runtime.box.follower import FOLLOW_ABOVE, Follower
from runtime.box.matcher import Matcher
from runtime.box.palette import Palette
from runtime.box.search import Search
from runtime.box.sighting import Sighting, sight
from runtime.box.trust import Trust
from runtime.options import Options
from runtime.timing import Stopwatch

GATE_THRESHOLD, MAX_REUSE = 0.8, 8
MOMENTUM = 0.4
SIZE_RATE, CROWDED_SIZE_RATE, LARGEST_GROWTH = 0.6, 0.1, 1.3  # in one frame
FIRST_RUN, SHORTEST_RUN, RUN_GAIN = 3, 1, 2  # reused frames
DRIFTED = 0.17  # of the box's size, between the gate's edges and the network's
SAME_PATCH, SAME_COLOURS = 0.75, 0.85
JUMP, NEAR = 0.8, 1.0  # target sides
STALE = 10  # lost frames, after which the last place says nothing
SEARCH_SCALES = (1.0, 0.7, 1.0, 1.4)  # a target may have come nearer or gone farther while it was lost
USABLE_CROP = 0.75  # of a crop's side: a target nearer its edge is seen too poorly


class Target:
    def __init__(
        self, matcher: Matcher, options: Options, frame: np.ndarray, centre: np.ndarray, size: np.ndarray
    ) -> None:
        self.matcher, self._trust = matcher, Trust(matcher.thresholds)
        self._threshold, max_reuse = options.gate_limits(GATE_THRESHOLD, MAX_REUSE)
        self._max_reuse = max_reuse if options.gate and self._threshold < 1 else 0
        self._frame_size = np.array(frame.shape[1::-1], float)
        self._centre, self._size, self._velocity = centre, trackable(size), np.zeros(2)
        self._share = size / self._size  # a tiny or thin box is tracked inside a larger one
        self._last_seen = centre, self._size, self._frame_size
        self._search: Search | None = None
        self._lead = self._centre, self._size  # the last candidate for a lost target
        self._follower, self._sure = Follower(frame, centre, self._size), True
        self.score, self.age, self._run = 1.0, 0, min(FIRST_RUN, self._max_reuse)
        window = matcher.window(centre, self._size)
        self._palette = Palette(window.cut(frame), window.box(centre, self._size))
        matcher.start(frame, centre, self._size)

    @property
    def lost(self) -> bool:
        return self._search is not None

    def corners(self) -> np.ndarray:
        return corners_in(self._centre, self._share * self._size, self._frame_size)

    def update(self, frame: np.ndarray, must_compute: bool, stopwatch: Stopwatch) -> bool:
        """Returns whether the network was skipped."""
        self.age += 1
        if frame.shape[1::-1] != tuple(self._frame_size):
            self._resize(np.array(frame.shape[1::-1], float))
            must_compute = True
        if self._search is None:
            expected = self._centre + self._velocity
            place, likeness = self._follower.find(frame, expected)
            stopwatch.lap("gate")
            if likeness > self._threshold and self._sure and not must_compute and self.age <= self._run:
                self._move(place, self._size)
                return True
            self._track(frame, place if likeness > FOLLOW_ABOVE else expected, likeness, stopwatch)
        if self._search is not None:
            self._seek(frame, self._search)
            stopwatch.lap("search")
        return False

    def _resize(self, frame_size: np.ndarray) -> None:
        """From the last frame that the target was seen in, so that one frame of a freak size cannot spoil its box."""
        centre, size, seen_in = self._last_seen
        ratio, self._frame_size = frame_size / seen_in, frame_size
        self._lead = self._centre, self._size = bounded(centre * ratio, size * ratio, frame_size)
        self._velocity = np.zeros(2)
        if self.lost:
            self._lose()

    def _move(self, centre: np.ndarray, size: np.ndarray) -> None:
        centre, self._size = bounded(centre, size, self._frame_size)
        self._velocity, self._centre = MOMENTUM * (self._velocity + centre - self._centre), centre
        self._last_seen = centre, self._size, self._frame_size

    def _is_far(self, first: np.ndarray, second: np.ndarray, sides: float) -> bool:
        return bool(np.hypot(*(first - second)) > sides * np.sqrt(self._size[0] * self._size[1]))

    def _track(self, frame: np.ndarray, expected: np.ndarray, likeness: float, stopwatch: Stopwatch) -> None:
        sighting = sight(self.matcher, self._palette, frame, expected, self._size)
        stopwatch.lap("network")
        if sighting is None or not self._believes(sighting, expected, likeness):
            self._lose()
            return
        self._pace(expected, sighting)
        self._accept(frame, sighting, self._size)
        if not sighting.peak.contested:
            self.matcher.learn(sighting.box, sighting.peak.distracted)
            self._palette.learn(sighting.image, sighting.box)
        stopwatch.lap("learn")

    def _believes(self, sighting: Sighting, expected: np.ndarray, likeness: float) -> bool:
        if self._is_far(sighting.centre, expected, JUMP):
            return self._trust.keeps(sighting.evidence, False) and self._trust.passes(sighting.proof, far=True)
        return self._trust.keeps(sighting.evidence, likeness > SAME_PATCH and sighting.colour > SAME_COLOURS)

    def _pace(self, expected: np.ndarray, sighting: Sighting) -> None:
        """Runs of reused frames grow while the network agrees with them. A patch can stick to the background."""
        edges = np.abs(sighting.centre - expected) + np.abs(sighting.size - self._size) / 2
        drift = float((edges / self._size).max())
        if drift > DRIFTED:
            self._run = min(self._run, max(SHORTEST_RUN, int((self.age - 1) * DRIFTED / drift)))
        elif self.age > self._run:
            self._run = min(self._max_reuse, self._run + RUN_GAIN)

    def _accept(self, frame: np.ndarray, sighting: Sighting, expected_size: np.ndarray) -> None:
        growth = np.clip(sighting.size / expected_size, 1 / LARGEST_GROWTH, LARGEST_GROWTH)
        rate = CROWDED_SIZE_RATE if sighting.peak.distracted else SIZE_RATE
        self._move(sighting.centre, expected_size * growth**rate)
        self._follower = Follower(frame, self._centre, self._size)
        self._sure = self._trust.is_sure(sighting.evidence) and not sighting.peak.contested
        self._trust.note(sighting.evidence)
        self.score, self.age = min(1.0, sighting.evidence), 0

    def _lose(self) -> None:
        window = self.matcher.window(self._centre, self._size)
        self._search = Search(self._centre, self._frame_size, USABLE_CROP * window.side / window.zoom)
        self._velocity, self.score, self._anchor = np.zeros(2), 0.0, self._centre

    def _candidates(self, frame: np.ndarray, search: Search) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Places and sizes worth a centred look, which is a fairer test than one at some crop's edge."""
        if self._trust.has_lead:
            yield self._lead
            return
        scaled = self._size * SEARCH_SCALES[self.age % len(SEARCH_SCALES)]
        yield self._anchor, scaled
        looks = (
            sight(self.matcher, self._palette, frame, place, self._size, roaming=True) for place in search.next_places()
        )
        best = max(filter(None, looks), key=lambda each: each.proof, default=None)
        if best and self._trust.passes(best.proof, far=False):
            yield best.centre, best.size

    def _seek(self, frame: np.ndarray, search: Search) -> None:
        for centre, size in self._candidates(frame, search):
            sighting = sight(self.matcher, self._palette, frame, centre, size)
            if sighting is None:
                continue
            far = self._is_far(sighting.centre, self._anchor, NEAR)
            evidence = sighting.proof if far or self.age > STALE else sighting.evidence
            if not far and evidence > self.matcher.thresholds.keep:
                self._anchor = bounded(sighting.centre, size, self._frame_size)[0]
            if self._trust.passes(evidence, far):
                self._lead = bounded(sighting.centre, size, self._frame_size)
                if self._trust.confirms(evidence, far):
                    self._centre, self._search = sighting.centre, None
                    self._accept(frame, sighting, size)
                return
        self._trust.note_absence()

"""The search for a lost target, in a world of things whose scores are given."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from runtime.box.course import Course
from runtime.box.peaks import Peak
from runtime.box.recovery import Recovery
from runtime.box.sighting import Sighting
from runtime.box.trdimp import TrDiMPMatcher
from runtime.box.trust import Trust

FRAME, SIZE, SPAN = np.array([1280.0, 720]), np.array([50.0, 50]), 168
LAST_SEEN, FAR, ELSEWHERE = (400, 300), (1000, 500), (150, 600)
USUAL = 0.8


def tracked():
    trust = Trust(TrDiMPMatcher.thresholds)
    for _ in range(100):
        trust.note(USUAL)
    return trust, Course(np.array(LAST_SEEN, float), SIZE, FRAME)


def search(things_at, frames=80, state=None):
    """`things_at(frame)` maps places to scores. Returns the frame and the place of the find, or None."""
    recovery = Recovery(*(state or tracked()), SPAN)
    for frame in range(1, frames + 1):

        def look(place, size, roaming=False, frame=frame):
            seen = {at: score for at, score in things_at(frame).items() if abs(at - place).max() <= SPAN / 2}
            at, score = max(seen.items(), key=lambda each: each[1], default=(place, 0.02))
            score *= min(size[0] / SIZE[0], SIZE[0] / size[0]) ** 2
            return Sighting(np.array(at, float), SIZE, size, None, None, Peak(None, score, 0, False), 1.0, 1.0)

        if found := recovery.seek(look):
            return frame, tuple(found.centre)
    return None


@given(st.tuples(st.integers(0, 1280), st.integers(0, 720)), st.integers(30, 60))
def test_a_target_is_found_anywhere_within_15_frames_of_its_return(place, back):
    frame, found = search(lambda frame: {place: USUAL} if frame >= back else {})
    assert found == place and frame < back + 15


def test_a_changed_target_is_taken_only_where_nothing_else_resembles_it():
    assert search(lambda frame: {FAR: 0.35} if frame > 40 else {})[1] == FAR
    assert search(lambda frame: {ELSEWHERE: 0.3} | ({FAR: 0.35} if frame > 40 else {})) is None


def test_a_look_alike_that_was_there_all_along_is_never_taken_but_the_target_is():
    assert search(lambda _: {(620, 300): 0.58}, frames=400) is None
    assert search(lambda frame: {(620, 300): 0.58} | ({FAR: USUAL} if frame > 40 else {}))[1] == FAR


def test_a_trace_on_the_targets_course_holds_off_a_twin():
    def things(frame):
        return {(620, 300): USUAL, LAST_SEEN: USUAL if frame > 8 else 0.1 if frame < 4 else 0.4}

    assert search(things)[1] == LAST_SEEN


def test_a_target_that_shrank_as_it_was_covered_is_sought_at_its_full_size():
    trust, course = tracked()
    for share in (0.8, 0.6, 0.4):
        course.measure(course.centre, share * SIZE)
    assert search(lambda frame: {FAR: USUAL} if frame > 20 else {}, state=(trust, course))[1] == FAR


@pytest.mark.parametrize("moving", [True, False])
def test_the_search_starts_where_the_target_was_heading(moving):
    trust, course = tracked()
    for step in range(20, -1, -1):
        course.move(np.array([400.0 - 18 * step * moving, 300]))
    found = search(lambda frame: {(510, 300): 0.55} if frame > 6 else {}, frames=12, state=(trust, course))
    assert bool(found) == moving

"""The search for a lost target, in a drawn world of things whose scores are given."""

from collections import deque

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from runtime.box.course import Course
from runtime.box.crops import Window
from runtime.box.matcher import CERTAIN
from runtime.box.past import DEPTH, Past
from runtime.box.peaks import Peak
from runtime.box.probation import Probation
from runtime.box.reach import Reach, surroundings
from runtime.box.recovery import Recovery
from runtime.box.sighting import Sighting
from runtime.box.trdimp import TrDiMPMatcher
from runtime.box.trust import Trust
from tests.support.scenes import texture

FRAME, SIZE, SPAN = np.array([1280.0, 720]), np.array([50.0, 50]), 168
LAST_SEEN, FAR, ELSEWHERE = (400, 300), (1000, 500), (150, 600)
USUAL = 0.8
SCENE, THING = texture(0, (1280, 720)), np.random.default_rng(0).integers(0, 256, (5, 5, 3)).repeat(10, 0).repeat(10, 1)
COVERED = None


def tracked():
    trust = Trust(TrDiMPMatcher.thresholds)
    for _ in range(100):
        trust.note(USUAL, CERTAIN)
    return trust, Course(np.array(LAST_SEEN, float), SIZE, FRAME)


def drawn(things, scene):
    picture = np.zeros_like(scene) if things is COVERED else scene.copy()
    for x, y in things or ():
        part = picture[max(0, y - 25) : y + 25, max(0, x - 25) : x + 25]
        part[:] = THING[: part.shape[0], : part.shape[1]]
    return picture


def looking_at(things, confidence):
    def look(place, size, roaming=False, ignored=()):
        if things is COVERED:
            return None
        seen = {at: score for at, score in things.items() if abs(at - place).max() <= SPAN / 2}
        seen = {at: score for at, score in seen.items() if all(abs(at - each).max() > 37 for each in ignored)}
        at, score = max(seen.items(), key=lambda each: each[1], default=(place, 0.02))
        score *= min(size[0] / SIZE[0], SIZE[0] / size[0]) ** 2
        return Sighting(np.array(at, float), SIZE, size, None, None, Peak(None, score, 0, False), confidence, 1.0)

    return look


def find(
    things_at, frames=80, state=None, scene=SCENE, confidence=CERTAIN, gap=False, clear=None, remembers=True, overlap=1
):
    """`things_at(frame)` maps places to scores. Returns the frame and the find, or None."""
    trust, course = state or tracked()
    past, shown = Past(), deque(maxlen=DEPTH + 1)
    reach = Reach(course, surroundings(SCENE, course.centre, SIZE), clear)
    recovery = Recovery(trust, course, SPAN, reach, past, lambda *_: overlap)

    def look(*arguments, frame=None, **options):
        age = 0 if frame is None else next(age for age, kept in enumerate(past._frames) if kept is frame)
        return looking_at(shown[age], confidence)(*arguments, **options)

    for frame in range(1, frames + 1):
        shown.appendleft(things_at(frame))
        picture = drawn(shown[0], scene)
        if remembers:
            past.note(picture)
        if found := recovery.seek(picture, look, gap and frame == 1):
            return frame, found
    return None


def search(*arguments, **options):
    """The frame and the place of the find, or None."""
    found = find(*arguments, **options)
    return found and (found[0], tuple(found[1].sighting.centre))


@settings(max_examples=25, deadline=None)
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


def test_a_twin_that_the_target_cannot_have_been_is_not_taken_even_in_its_place():
    def twin(frame):
        return {(max(400, 660 - 4 * frame), 300): USUAL}

    assert search(twin, frames=120) is None
    assert search(lambda frame: twin(frame) | ({(400, 380): USUAL} if frame > 70 else {}), 85)[1] == (400, 380)


@pytest.mark.parametrize(
    "excuse", [{"scene": texture(1, (1280, 720))}, {"gap": True}, {"confidence": 1.3}], ids=["jolt", "gap", "same look"]
)
def test_a_target_that_jumps_is_taken_only_with_a_reason(excuse):
    assert search(lambda _: {(660, 300): USUAL}, frames=15) is None
    assert search(lambda _: {(660, 300): USUAL}, frames=15, **excuse)[1] == (660, 300)


def test_after_a_covered_lens_the_best_match_is_taken_and_not_the_nearest():
    frame, found = search(lambda frame: COVERED if frame <= 300 else {(520, 300): 0.72, FAR: 0.9}, frames=315)
    assert found == FAR and frame > 300


def test_a_fast_target_is_not_its_own_rival():
    frame, _ = search(lambda frame: {(200 + 18 * (frame - 40), 600): 0.55} if frame > 40 else {})
    assert frame <= 55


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


def test_what_came_out_where_the_target_vanished_is_taken_though_it_moves_off():
    def things(first):
        def at(frame):
            target = {(first - 9 * (frame - 11), 300): 0.25 if frame < 18 else 0.55} if frame >= 11 else {}
            return {(620, 300): 0.56} | target

        return at

    assert search(things(first=400), 40, remembers=False)[1][0] < 350
    assert search(things(first=330), 40, remembers=False) is None


def test_what_has_just_come_out_is_taken_before_a_better_match_that_was_there_all_along():
    def things(frame):
        return {(620, 300): 0.65} | ({FAR: 0.5} if frame > 40 else {})

    frame, found = search(things)
    assert found == FAR and frame <= 55
    assert search(things, remembers=False) is None
    assert search(things, confidence=CERTAIN - 0.35) is None


def test_a_thing_that_was_in_view_before_it_matched_needs_the_usual_confidence_and_a_probation():
    def things(frame):
        return {FAR: USUAL if frame > 40 else 0.02}

    assert search(things, confidence=CERTAIN - 0.15) is None
    assert search(things, confidence=CERTAIN - 0.15, remembers=False)[1] == FAR
    assert find(things)[1].probation is not None


def test_after_a_covered_lens_the_target_too_was_in_view_before_it_was_noticed():
    def things(frame):
        return COVERED if frame <= 30 else {FAR: USUAL if frame > 37 else 0.02}

    assert search(things, confidence=CERTAIN - 0.15)[1] == FAR


@pytest.mark.parametrize(("last_seen", "taken"), [(LAST_SEEN, False), ((1250, 300), True)])
def test_what_comes_in_by_the_edge_is_doubted_unless_the_target_may_have_left(last_seen, taken):
    def things(frame):
        return {(1280 - 3 * (frame - 40), 500): USUAL} if frame > 40 else {}

    state = tracked()[0], Course(np.array(last_seen, float), SIZE, FRAME)
    assert bool(search(things, state=state, confidence=CERTAIN - 0.15)) == taken


@pytest.mark.parametrize(
    ("last_seen", "back", "overlap", "taken"),
    [
        ((1275, 300), 20, 0.6, True),
        ((1275, 300), 50, 0.6, False),
        ((1275, 300), 50, 0.9, True),
        (LAST_SEEN, 50, 0.6, True),
        (LAST_SEEN, 110, 0.6, False),
        (LAST_SEEN, 110, 0.9, True),
    ],
)
def test_once_the_target_is_long_gone_a_thing_needs_all_its_colours(last_seen, back, overlap, taken):
    state = tracked()[0], Course(np.array(last_seen, float), SIZE, FRAME)
    assert bool(find(lambda frame: {FAR: USUAL} if frame > back else {}, back + 20, state, overlap=overlap)) == taken


def test_time_under_a_cover_does_not_count_towards_that():
    assert find(lambda frame: COVERED if frame <= 110 else {FAR: USUAL}, 125, overlap=0.6)


def test_a_target_that_comes_back_nearby_and_touching_the_edge_is_not_taken_for_an_entrant():
    state, bare = (tracked()[0], Course(np.array([1200.0, 300]), SIZE, FRAME)), np.full_like(SCENE, 128)
    found = search(lambda frame: {(1260, 300): USUAL} if frame > 40 else {}, 55, state, bare, CERTAIN - 0.15)
    assert found[1] == (1260, 300)


def test_a_neighbour_that_steps_into_the_targets_place_is_not_taken():
    def last_sighting(things):
        window = Window(np.array(LAST_SEEN, float), 1.0, 224)
        image, box = window.cut(drawn(things, SCENE)), window.box(window.centre, SIZE)
        return Sighting(window.centre, SIZE, SIZE, image, box, Peak(None, USUAL, 0, False), CERTAIN, 1.0)

    def things(frame):
        return {(max(400, 470 - 5 * frame), 300): 0.62}

    assert search(things, clear=last_sighting([LAST_SEEN])) is not None
    assert search(things, clear=last_sighting([(470, 300)])) is None


def challenge(rival_at, score, confidence, since=20, probation=None):
    """By default after a weak find. Returns the frame and the place of the rival that wins, or None."""
    probation = probation or find(lambda frame: {FAR: 0.5} if frame > 40 else {})[1].probation
    for frame in range(1, 200):
        things = {FAR: 0.9} | ({rival_at: score} if frame >= since else {})
        if rival := probation.challenge(drawn(things, SCENE), looking_at(things, confidence), np.array(FAR)):
            return frame, tuple(rival.centre)
        if probation.is_over:
            return None
    pytest.fail("the probation never ended")


def test_a_plain_find_is_not_put_on_probation():
    assert find(lambda frame: {FAR: USUAL} if frame > 40 else {})[1].probation is None


@settings(max_examples=15, deadline=None)
@given(st.tuples(st.integers(780, 920), st.integers(300, 700)), st.integers(1, 55))
def test_a_weak_find_gives_way_to_the_target_within_15_frames(place, back):
    frame, found = challenge(place, USUAL, CERTAIN + 0.1, back)
    assert found == place and back <= frame < back + 15


@pytest.mark.parametrize(("score", "confidence"), [(USUAL, CERTAIN), (0.5, CERTAIN + 0.1)])
def test_a_weak_find_stands_unless_a_rival_is_better_in_both_respects(score, confidence):
    assert challenge((800, 400), score, confidence) is None


def test_after_a_dip_only_a_far_surer_rival_wins_and_a_recovery_ends_the_search():
    trust, course = tracked()
    assert trust.dips(0.4, 0.9) and not trust.dips(USUAL, 0.9) and not trust.dips(0.4, CERTAIN)

    def held(confidence):
        return looking_at({FAR: 0.4}, confidence)(np.array(FAR), SIZE)

    def after_dip():
        return Probation(held(0.9), course, SPAN, trust.pass_mark(far=True), trust.usual_confidence)

    assert challenge((800, 400), 1.0, CERTAIN, probation=after_dip())[1] == (800, 400)
    assert challenge((800, 400), 1.0, 1.0, probation=after_dip()) is None
    probation = after_dip()
    assert not probation.is_over
    for _ in range(5):
        probation.note(held(CERTAIN))
    assert probation.is_over

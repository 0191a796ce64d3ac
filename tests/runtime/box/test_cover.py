"""A covered lens is not searched, nothing else is taken for one, and tracking goes on when it is uncovered."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from runtime.box.cover import is_covered
from tests.support.scenes import BOX_MODELS, gliding, xywh_iou

DAYLIGHT = 3 * 120


def grain(seed, mean=15, deviation=5, shape=(270, 480, 3)):
    return np.random.default_rng(seed).normal(mean, deviation, shape).clip(0, 255).astype(np.uint8)


@given(st.integers(0, 474), st.integers(0, 264), st.integers(0, 2))
def test_the_smallest_lamp_in_the_dark_is_no_covered_lens(left, top, channel):
    frame = grain(0)
    assert is_covered(frame, DAYLIGHT)
    frame[top : top + 6, left : left + 6, channel] = 100
    assert not is_covered(frame, DAYLIGHT)


@pytest.mark.parametrize(
    ("frame", "light"),
    [(grain(0, mean=110), DAYLIGHT), (grain(0), 3 * 20), (grain(0)[:3], DAYLIGHT)],
    ids=["a clear sky", "as dim as ever", "too small to tell"],
)
def test_these_are_searched(frame, light):
    assert not is_covered(frame, light)


@pytest.mark.parametrize("model", BOX_MODELS)
@pytest.mark.parametrize(("deviation", "searched"), [(5, False), (30, True)], ids=["quiet", "noisy"])
def test_the_target_is_lost_under_a_cover_and_found_after_it(opened, model, deviation, searched):
    tracker, scene = opened(model), list(gliding(14))
    tracker.init(scene[0][0], scene[0][1][0])
    tracker.update(scene[1][0])
    covered = [tracker.update(grain(seed, deviation=deviation)) for seed in range(8)]
    assert all(each.lost[0] for each in covered)
    assert any("network" in each.timings for each in covered[1:]) == searched
    last = [tracker.update(frame) for frame, _ in scene[2:]][-1]
    assert not last.lost[0] and xywh_iou(last.xywh, scene[-1][1])[0] > 0.5


@pytest.mark.parametrize("model", BOX_MODELS)
@pytest.mark.parametrize("stayed", [True, False], ids=["the target", "another thing"])
def test_only_an_unchanged_target_is_taken_in_the_first_uncovered_frame(opened, model, stayed):
    tracker, (frame, boxes) = opened(model), next(gliding(1))
    tracker.init(frame, boxes[0])
    for each in [frame, *[grain(0)] * 30]:
        tracker.update(each)
    other = next(gliding(1, [(60, 50)] * 2))[0]  # the second patch lies on the first
    result = tracker.update(frame if stayed else other)
    assert result.lost[0] != stayed and xywh_iou(result.xywh, boxes)[0] > 0.7

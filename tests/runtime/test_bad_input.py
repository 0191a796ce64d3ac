"""Frames as they really come, and the state that trackers must not share. Each is settled for every model."""

from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

from runtime import InputError, Tracker
from tests.support.scenes import MODELS, street

BOX = (300, 60, 70, 110)
pytestmark = pytest.mark.parametrize("model", MODELS)


def start(tracker, frame):
    tracker.reset()
    if tracker.info.model != "dsddn":
        tracker.init(frame, BOX)
    return tracker


def summary(result):
    return result.ids.tolist(), result.xywh.tolist(), result.scores.tolist(), result.reused


def track(tracker, frames):
    start(tracker, frames[0])
    return [summary(tracker.update(frame)) for frame in frames]


def read_only(frame):
    return np.broadcast_to(frame, frame.shape)


LAYOUTS = (
    read_only,
    np.asfortranarray,
    lambda frame: cv2.cvtColor(frame, cv2.COLOR_BGR2BGRA),
    lambda frame: frame[..., ::-1].copy()[..., ::-1],
    lambda frame: frame.repeat(2, 1)[:, ::2],
)


def test_frames_in_other_layouts_give_the_same_result(opened, model):
    tracker, frames = opened(model), street()[:2]
    expected = track(tracker, frames)
    assert expected[0][0]
    for layout in LAYOUTS:
        assert track(tracker, list(map(layout, frames))) == expected
    greys = [cv2.cvtColor(frame, cv2.COLOR_BGR2GRAY) for frame in frames]
    assert track(tracker, greys) == track(tracker, [np.dstack([grey] * 3) for grey in greys])


def test_the_camera_may_overwrite_its_buffer(opened, model):
    tracker, buffer, results = opened(model), street()[0].copy(), []
    expected = track(tracker, street()[:5])
    start(tracker, buffer)
    for frame in street()[:5]:
        buffer[:] = frame
        results.append(tracker.update(buffer))
        buffer[:] = 0
    assert list(map(summary, results)) == expected


def test_a_bad_frame_is_named_and_changes_nothing(opened, model):
    tracker = opened(model)
    expected = track(tracker, street()[:2])
    start(tracker, street()[0]).update(street()[0])
    for frame, cause in [
        (None, "read fails"),
        (np.zeros((9, 9, 3), np.uint16), "16-bit"),
        (np.full((9, 9, 3), np.nan, np.float32), "uint8"),
        (np.zeros((3, 90, 90), np.uint8), "shape"),
        (np.zeros((0, 9, 3), np.uint8), "shape"),
        (np.broadcast_to(np.uint8(0), (10**5, 10**5, 3)), "limit is 16384"),  # a copy would not fit in memory
    ]:
        with pytest.raises(InputError, match=cause):
            tracker.update(frame)
    for timestamp in (float("nan"), "now"):
        with pytest.raises(InputError, match="timestamp"):
            tracker.update(street()[1], timestamp)
    assert summary(tracker.update(street()[1])) == expected[1]


def test_objects_keep_their_ids_and_places_when_the_size_changes(opened, model):
    tracker = start(opened(model), street()[0])
    before, after = tracker.update(street()[0]), tracker.update(cv2.resize(street()[0], None, fx=1.5, fy=1.5))
    assert after.ids[0] in before.ids and not after.reused and not after.lost.any()
    np.testing.assert_allclose(after.xyxy[0], 1.5 * before.xyxy[before.ids == after.ids[0]][0], atol=20)


def test_portrait_odd_tiny_and_blank_frames_leave_the_tracker_sound(opened, model):
    tracker = start(opened(model), street()[0])
    blank = np.zeros_like(street()[0])
    for frame in (np.rot90(street()[0]), street()[0][:101, :333], street()[0][:1, :1], blank, street()[0]):
        result, (height, width) = tracker.update(frame), frame.shape[:2]
        assert (result.xyxy >= 0).all() and (result.xyxy <= [width, height] * 2).all()
        assert np.isfinite(result.scores).all()
        assert result.masks is None or result.masks.shape == (len(result), height, width)
        assert frame is not blank or result.lost.all()
    assert not [tracker.update(street()[0]) for _ in range(15)][-1].lost.all()


@settings(max_examples=12)
@given(
    frame=arrays.arrays(
        st.just(np.uint8) | arrays.scalar_dtypes(), arrays.array_shapes(min_dims=0, max_dims=4, min_side=0)
    )
)
def test_any_array_is_tracked_or_refused(opened, model, frame):
    tracker = start(opened(model), street()[0])
    usable = frame.dtype == np.uint8 and frame.size and frame.ndim > 1 and frame.shape[2:] in ((), (1,), (3,), (4,))
    if usable:
        assert np.isfinite(tracker.update(frame).xywh).all()
    else:
        with pytest.raises(InputError):
            tracker.update(frame)


def test_trackers_share_nothing_and_threads_may_share_one(opened, exported, model):
    clips = [street()[:4], [frame[:, ::-1] for frame in street()[:4]]]
    expected = [track(opened(model), clip) for clip in clips]
    with Tracker(exported(model).bundle) as second, ThreadPoolExecutor(4) as pool:
        assert list(pool.map(track, [opened(model), second], clips)) == expected
        in_turn = track(second, [street()[0]] * 8)
        at_once = pool.map(start(second, street()[0]).update, [street()[0]] * 8)
        assert sorted(map(summary, at_once)) == sorted(in_turn)
    second.close()
    for call in (second.reset, lambda: second.update(street()[0]), lambda: second.add(street()[0], BOX)):
        with pytest.raises(InputError, match="closed"):
            call()

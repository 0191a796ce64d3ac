"""The box trackers with their shipped weights, on scenes whose truth is known exactly."""

import threading

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from runtime import InputError, Tracker
from runtime.box.palette import Palette
from runtime.box.pipeline import MOST_TARGETS
from runtime.box.siamdual import apce, appearance_weight
from runtime.box.sighting import OFF_COLOUR
from tests.support.scenes import BOX_MODELS, gliding, street, texture, wait_until, write_video, xywh_iou

every_model = pytest.mark.parametrize("model", BOX_MODELS)


@every_model
def test_targets_come_and_go_under_their_own_ids(opened, model):
    tracker, scene = opened(model), gliding(30, [(60, 50), (250, 150)])
    frame, boxes = next(scene)
    assert tracker.init(frame, boxes[0]) == 1
    reused = 0
    for index, (frame, boxes) in enumerate(scene):
        result = tracker.update(frame)
        assert result.ids.tolist() == ([1] if index <= 5 else [1, 2] if index <= 20 else [2])
        assert (xywh_iou(result.xywh, boxes[result.ids - 1]) > 0.6).all() and not result.lost.any()
        assert result.masks is None and result.reused == bool(result.age.all())
        reused += result.reused
        if index == 5:
            assert tracker.add(frame, boxes[1]) == 2
        if index == 20:
            tracker.remove(1)
    assert reused >= 10
    tracker.remove(2)
    assert tracker.update(frame).xywh.shape == (0, 4)


@every_model
def test_targets_side_by_side_are_tracked_as_each_is_alone(exported, model):
    (first, boxes), *scene = gliding(12, [(60, 50), (250, 150), (330, 30)])
    with Tracker(exported(model).bundle, threads=2) as tracker:

        def follow(boxes):
            tracker.reset()
            for box in boxes:
                tracker.add(first, box)
            return np.array([tracker.update(frame).xywh for frame, _ in scene])

        def has_lanes():
            tracker.update(first)
            return any(each.name.startswith("edgetrack-lane") for each in set(threading.enumerate()) - others)

        alone, others = np.hstack([follow([box]) for box in boxes]), set(threading.enumerate())
        np.testing.assert_allclose(follow(boxes), alone, atol=0.5)  # while the lanes open
        wait_until(has_lanes)
        np.testing.assert_allclose(follow(boxes), alone, atol=0.5)


@every_model
@pytest.mark.parametrize("box", [(300, 60, 3, 120), (250, 130, 150, 2), (330, 120, 3, 3), (-30, 100, 90, 80)])
def test_thin_tiny_and_partly_outside_boxes_follow_a_pan(opened, model, box):
    tracker, picture = opened(model), street()[0].copy()
    if min(box[2:]) < 5:  # a pole, a wire or a speck
        cv2.rectangle(picture, box, (40, 240, 250), cv2.FILLED)
    tracker.init(picture, box)
    for shift in range(2, 22, 2):
        result = tracker.update(np.roll(picture, shift, 0))
    left, top, width, height = result.xywh[0]
    assert abs(top + height / 2 - (box[1] + box[3] / 2 + 20)) < 6 and not result.lost[0]
    assert left >= 0 and width < 2 * box[2] and height < 2 * box[3]


@pytest.mark.parametrize(
    ("box", "cause"),
    [
        ((10, 10, 0, 5), "above 0"),
        ((10, 10, -5, 5), "above 0"),
        ((10, float("nan"), 5, 5), "finite"),
        ((700, 10, 5, 5), "outside the 640 x 272 frame"),
        ((0.2, 0.3, 0.1, 0.1), "fractions"),
        ((1, 2, 3), "four numbers"),
        (None, "four numbers"),
    ],
)
def test_a_bad_box_is_named_and_the_target_is_kept(opened, box, cause):
    tracker = opened("trdimp")
    tracker.init(street()[0], (300, 100, 40, 60))
    with pytest.raises(InputError, match=cause):
        tracker.init(street()[0], box)
    assert tracker.update(street()[1]).ids.tolist() == [1]


def test_calls_out_of_turn_are_explained(opened, monkeypatch):
    tracker = opened("trdimp")
    with pytest.raises(InputError, match="Call init"):
        tracker.update(street()[0])
    with pytest.raises(InputError, match="no target with id 3"):
        tracker.remove(3)
    monkeypatch.setattr("runtime.box.pipeline.MOST_TARGETS", MOST_TARGETS // 100)
    tracker.add(street()[0], (1, 1, 9, 9))
    with pytest.raises(InputError, match="at most 1 targets"):
        tracker.add(street()[0], (1, 1, 9, 9))


@given(
    model=st.sampled_from(BOX_MODELS),
    box=st.tuples(*[st.floats(-50, 150) | st.floats()] * 2, *[st.floats(0, 300) | st.floats()] * 2),
    sizes=st.lists(st.tuples(st.integers(1, 200), st.integers(1, 200)), min_size=3, max_size=3),
)
def test_any_box_on_any_frames_is_refused_or_stays_in_bounds(opened, model, box, sizes):
    tracker, picture = opened(model), texture(1, (200, 200))
    try:
        tracker.init(picture[:120, :160], box)
    except InputError:
        return
    for width, height in [(160, 120), *sizes]:
        result = tracker.update(picture[:height, :width])
        assert (result.xyxy >= 0).all() and (result.xyxy <= [width, height] * 2).all()
        assert (result.xywh[:, 2:] > 0).all() and 0 <= result.scores[0] <= 1


@every_model
def test_a_lost_target_is_held_and_then_found_far_away(opened, model):
    tracker, scene = opened(model), list(gliding(8))
    tracker.init(scene[0][0], scene[0][1][0])
    held = [tracker.update(frame) for frame, _ in scene[1:]][-1].xywh
    empty = next(gliding(1, []))[0]
    for age in range(1, 31):
        result = tracker.update(empty)
        assert result.lost[0] and not result.reused and result.age[0] >= age and result.scores[0] == 0
        np.testing.assert_array_equal(result.xywh, held)
    for frame, boxes in gliding(15, [(350, 180)]):  # noqa: B007
        result = tracker.update(frame)
    assert result.ids.tolist() == [1] and not result.lost[0] and xywh_iou(result.xywh, boxes)[0] > 0.5


def test_a_sweep_leaves_no_gap_between_siamduals_responses(opened):
    tracker, (frame, boxes) = opened("siamdual"), next(gliding(1))
    tracker.init(frame, boxes[0])
    matcher, size = tracker._pipeline._targets[1].matcher, boxes[0, 2:].astype(float)
    window = matcher.window(size, size)
    response = matcher.look(window.cut(frame))
    assert matcher.span(size) * window.zoom <= len(response.scores) * response.stride


def test_colours_are_known_again_in_another_light():
    def crop(colour, light):
        return cv2.convertScaleAbs(cv2.rectangle(texture(0, (96, 96)), (32, 32, 32, 32), colour, -1), alpha=light)[None]

    box = np.array([32.0, 32, 32, 32])
    palette = Palette(crop((200, 40, 40), 1), box)
    assert palette.fit(crop((200, 40, 40), 0.6), box) > 0.8 > 0.3 > palette.fit(crop((120, 24, 24), 1), box)


def test_a_thing_with_one_of_the_targets_colours_fits_them_but_overlaps_them_little():
    def crop(lower, light=1):
        drawn = cv2.rectangle(texture(0, (96, 96)), (32, 32, 32, 32), (240, 16, 16), -1)
        return cv2.convertScaleAbs(cv2.rectangle(drawn, (32, 48, 32, 16), lower, -1), alpha=light)[None]

    box = np.array([32.0, 32, 32, 32])
    palette, plain = Palette(crop((16, 16, 240)), box), crop((240, 16, 16))
    assert palette.fit(plain, box) > 0.9 and palette.overlap(plain, box) == pytest.approx(0.5**0.5, abs=0.03)
    assert palette.overlap(crop((16, 16, 240), 0.6), box) == pytest.approx(1, abs=0.01)


@given(st.tuples(st.integers(0, 192), st.integers(0, 192)), st.sampled_from([0.6, 1, 1.2]))
def test_a_crop_is_ruled_out_by_colour_only_if_the_target_is_nowhere_in_it(corner, light):
    def crop(corner, colour, light=1):
        drawn = cv2.rectangle(texture(0, (224, 224)), (*corner, 32, 32), colour, -1)
        return cv2.convertScaleAbs(drawn, alpha=light)[None]

    size = np.array([32.0, 32])
    palette = Palette(crop((96, 96), (200, 40, 40)), np.array([96, 96, *size]))
    assert palette.best_fit(crop(corner, (40, 40, 200), light), size) < OFF_COLOUR
    shown = crop(corner, (200, 40, 40), light)
    assert palette.best_fit(shown, size) > min(OFF_COLOUR, palette.fit(shown, np.array([*corner, *size])) - 0.1)


def test_nothing_is_learned_from_lost_frames(opened, monkeypatch):
    tracker, (frame, boxes) = opened("trdimp"), next(gliding(1))
    tracker.init(frame, boxes[0])
    learned = []
    monkeypatch.setattr("runtime.box.trdimp.TrDiMPMatcher.learn", lambda *_, **__: learned.append(True))
    assert all(tracker.update(next(gliding(1, []))[0]).lost[0] for _ in range(5)) and not learned
    assert not [tracker.update(frame) for _ in range(8)][-1].lost[0] and learned


@pytest.mark.parametrize(
    ("options", "longest"), [({"gate": False}, 0), ({"gate_threshold": 1}, 0), ({"max_reuse": 2}, 2)]
)
def test_the_gates_limits_hold(box_bundle, options, longest):
    frame, boxes = next(gliding(1))
    with Tracker(box_bundle, backend="onnxruntime", **options) as tracker:
        tracker.init(frame, boxes[0])
        assert max(tracker.update(frame).age[0] for _ in range(12)) == longest


def test_the_sharper_branch_gets_the_greater_weight():
    sharp, noisy = np.zeros((9, 9)), np.random.default_rng(0).random((9, 9))
    sharp[4, 4] = 1
    assert apce(sharp) == pytest.approx(81) and apce(noisy) < 4
    assert appearance_weight(sharp, noisy) == pytest.approx(1 - appearance_weight(noisy, sharp))
    assert appearance_weight(sharp, noisy) > 0.9 and appearance_weight(0 * sharp, 0 * sharp) == 0.5


def test_run_follows_each_box(box_bundle, command, tmp_path):
    scene = list(gliding(10, [(60, 50), (250, 150)]))
    video, rows = write_video(tmp_path / "a.avi", [frame for frame, _ in scene]), tmp_path / "a.txt"
    assert command("run", box_bundle, video, "--box", "60,50,40,40", "--box", "250 150 40 40", "--mot", rows)[0] == 0
    last = np.loadtxt(rows, delimiter=",")[-2:]
    assert last[:, :2].tolist() == [[10, 1], [10, 2]] and (xywh_iou(last[:, 2:6], scene[-1][1]) > 0.6).all()
    written = rows.read_text()
    for arguments, cause in (([], "add --box"), (["--box", "900,1,5,5"], "outside")):
        status, printed = command("run", box_bundle, video, "--mot", rows, *arguments)
        assert status == 1 and cause in printed and rows.read_text() == written

"""The pipeline's decisions, on a stand-in network whose right answers are known exactly."""

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from runtime.dsddn.watch import FIXED_CAMERA_RUN, MOVING_CAMERA_RUN, NEAR_MISS_RUN, SETTLED_RUN
from tests.support.painted import paint, painted_pipeline
from tests.support.scenes import texture

SCENE = texture(0)
RED = (40, 40, 60, 50)


def track(pipeline, frames):
    return [pipeline.update(frame) for frame in frames]


def pan(index, step=4):
    """A camera moving over a wide scene with a red object in it."""
    wide = paint(texture(1, (640, 180)), red=(200, 60, 60, 50))
    return wide[:, step * index : step * index + 320].copy()


@pytest.mark.parametrize("size", [(320, 180), (1280, 720), (333, 517), (900, 201)])
def test_results_are_in_the_frames_own_pixels(size):
    box = np.round(np.array([0.2, 0.3, 0.4, 0.35]) * np.tile(size, 2)).astype(int)
    result = painted_pipeline()[0].update(paint(texture(0, size), green=box))
    assert result.labels == ["green"] and result.masks.shape == (1, size[1], size[0])
    assert (result.xyxy[0, 2:] - result.xyxy[0, :2] == result.xywh[0, 2:]).all()
    np.testing.assert_allclose(result.xywh[0], box, atol=2 * max(size[0] / 320, size[1] / 180))
    rows, columns = np.nonzero(result.masks[0])
    assert result.xyxy[0].tolist() == [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]


def test_an_empty_scene_gives_empty_arrays_of_the_right_shape():
    result = painted_pipeline()[0].update(SCENE)
    assert len(result) == 0 and result.xywh.shape == (0, 4) and result.masks.shape == (0, 180, 320)


def test_two_objects_of_one_class_keep_their_ids():
    frames = [paint(paint(SCENE, red=(10 + 8 * i, 10, 40, 40)), red=(260 - 8 * i, 110, 40, 40)) for i in range(28)]
    for result in track(painted_pipeline(gate=False)[0], frames):
        assert result.ids[result.xywh[:, 1].argsort()].tolist() == [1, 2]


@pytest.mark.parametrize(("absence", "final_id"), [(10, 1), (90, 2)])
def test_an_object_out_of_sight_has_no_row_and_gets_its_id_back_if_soon(absence, final_id):
    seen = paint(SCENE, red=RED)
    results = track(painted_pipeline()[0], [seen, *[SCENE] * absence, *[seen] * (FIXED_CAMERA_RUN + 1)])
    assert not any(map(len, results[SETTLED_RUN + 1 : absence + 1]))
    assert results[-1].ids.tolist() == [final_id]


def test_a_long_still_spell_does_not_cost_an_object_its_id():
    results = track(painted_pipeline(max_reuse=100)[0], [paint(SCENE, red=RED)] * 102)
    assert not results[-1].reused and results[-1].ids.tolist() == [1]


def test_an_id_never_passes_to_another_class_elsewhere():
    results = track(painted_pipeline(gate=False)[0], [paint(SCENE, red=RED), paint(SCENE, blue=(110, 40, 60, 50))])
    assert [result.ids.tolist() for result in results] == [[1], [2]]


def test_one_frame_of_doubt_about_the_class_changes_neither_id_nor_label():
    pipeline, network = painted_pipeline(gate=False)
    track(pipeline, [paint(SCENE, red=RED)] * 3)
    network.relabel = {0: 2}
    result = pipeline.update(paint(SCENE, red=RED))
    assert (result.ids.tolist(), result.labels) == ([1], ["red"])


def test_queries_that_repeat_an_object_are_reported_once():
    pipeline, network = painted_pipeline()
    network.copies = 3
    assert sorted(pipeline.update(paint(SCENE, red=RED, blue=(200, 90, 50, 50))).labels) == ["blue", "red"]


def test_two_objects_that_merge_into_one_mask_keep_their_own_ids_and_pixels():
    frames = [paint(paint(SCENE, red=(60 + gap, 40, 50, 80)), red=(120 - gap, 40, 50, 80)) for gap in (0, 0, 5, 5, 5)]
    result = track(painted_pipeline(gate=False)[0], frames)[-1]
    assert sorted(result.ids) == [1, 2]
    np.testing.assert_allclose(sorted(result.xywh.tolist()), [[65, 40, 50, 80], [115, 40, 50, 80]], atol=5)


def test_a_camera_over_flat_ground_counts_as_fixed():
    noise = np.random.default_rng(0).integers(88, 93, (2, 180, 320, 3), np.uint8)
    results = track(painted_pipeline()[0], [noise[0], paint(noise[1], blue=(290, 150, 16, 16))])
    assert results[-1].labels == ["blue"]


def test_classes_and_instance_count():
    frame = paint(SCENE, red=RED, green=(120, 20, 90, 90), blue=(240, 120, 20, 20))
    assert painted_pipeline(classes=["Blue"])[0].update(frame).labels == ["blue"]
    assert painted_pipeline(max_instances=1)[0].update(frame).labels == ["green"]


def test_a_weak_detection_continues_a_track_but_starts_none():
    pipeline, network = painted_pipeline(gate=False, score_threshold=0.5)
    counts = []
    for network.score in (0.6, 0.9, 0.6, 0.4):
        counts.append(len(pipeline.update(paint(SCENE, red=RED))))
    assert counts == [0, 1, 1, 0]


@pytest.mark.parametrize("max_reuse", [0, 2, 7])
def test_max_reuse_bounds_a_run_and_age_counts_it(max_reuse):
    results = track(painted_pipeline(max_reuse=max_reuse)[0], [paint(SCENE, red=RED)] * 17)
    ages = [index % (max_reuse + 1) for index in range(17)]
    assert [result.age[0] for result in results] == ages
    assert [result.reused for result in results] == [age > 0 for age in ages]


@pytest.mark.parametrize("options", [{"gate": False}, {"gate_threshold": 1.0}])
def test_a_closed_gate_never_reuses(options):
    assert not any(result.reused for result in track(painted_pipeline(**options)[0], [SCENE] * 4))


def test_a_low_gate_score_computes_the_frame():
    pipeline, network = painted_pipeline()
    network.similarity = 0.3
    assert not any(result.reused for result in track(pipeline, map(pan, range(4))))


@pytest.mark.parametrize(("before", "late"), [(0.7, 0), (0.95, 1)])
def test_a_clear_pass_spares_the_gate_one_frame_and_no_more(before, late):
    pipeline, network = painted_pipeline()
    network.similarity = before
    track(pipeline, map(pan, range(2)))
    network.similarity = 0.1
    assert [result.reused for result in track(pipeline, map(pan, range(2, 4)))].index(False) == late


def test_flow_carries_masks_along_and_copy_does_not():
    for reuse, shift in (("flow", 4), ("copy", 0)):
        results = track(painted_pipeline(reuse=reuse)[0], map(pan, range(MOVING_CAMERA_RUN + 2)))
        assert [result.reused for result in results] == [False, *[True] * MOVING_CAMERA_RUN, False]
        assert results[MOVING_CAMERA_RUN].xywh[0, 0] == pytest.approx(200 - shift * MOVING_CAMERA_RUN, abs=2)


@pytest.mark.parametrize(
    ("reuse", "similarity", "grows"), [("offset", 0.99, 1), ("hybrid", 0.99, 0), ("hybrid", 0.9, 1)]
)
def test_hybrid_copies_when_sure_and_adds_the_offset_map_otherwise(reuse, similarity, grows):
    pipeline, network = painted_pipeline(reuse=reuse)
    network.similarity, network.offset = similarity, 0.7
    first, second = track(pipeline, map(pan, range(2)))
    assert second.reused and (second.masks.sum() > first.masks.sum()) == grows


@pytest.mark.parametrize("still_frames", range(1, 6))
def test_a_small_newcomer_on_a_fixed_camera_is_reported_at_once(still_frames):
    before = paint(SCENE, red=RED)
    results = track(painted_pipeline()[0], [*[before] * still_frames, paint(before, blue=(290, 150, 16, 16))])
    assert "blue" in results[-1].labels


def swayed(frame, index):
    return cv2.warpAffine(frame, np.array([[1, 0, 0.7 * (index % 2)], [0, 1, 0]]), (320, 180), borderMode=1)


def dimmed(frame, index):
    return cv2.convertScaleAbs(frame, alpha=1 - 0.012 * index)


@pytest.mark.parametrize("change", [swayed, dimmed])
def test_a_fixed_cameras_sway_and_exposure_are_no_news_but_hide_none(change):
    scene = cv2.rectangle(SCENE.copy(), (24, 20, 200, 120), (255, 255, 255), 12)
    pipeline = painted_pipeline()[0]
    assert all(result.reused for result in track(pipeline, [change(scene, index) for index in range(10)])[1:])
    assert pipeline.update(paint(change(scene, 10), blue=(290, 150, 16, 16))).labels == ["blue"]


def test_an_object_on_its_way_out_is_not_taken_for_a_newcomer_in_every_frame():
    pipeline, network = painted_pipeline()
    frames = [paint(SCENE, red=(240 + 8 * index, 40, 60, 90)) for index in range(14)]
    track(pipeline, frames[:3])
    network.score = 0.1
    computed = np.flatnonzero([not result.reused for result in track(pipeline, [frames[3], *frames[4:]])])
    assert len(computed) and (np.diff(computed) > FIXED_CAMERA_RUN).all()


@pytest.mark.parametrize(("score", "longest"), [(0.1, FIXED_CAMERA_RUN), (0.5, NEAR_MISS_RUN)])
def test_a_thing_that_is_coming_in_is_looked_at_again_sooner_if_it_was_nearly_detected(score, longest):
    pipeline, network = painted_pipeline()
    network.score = score
    results = track(pipeline, [paint(SCENE, red=(320 - 4 * index, 40, 60, 50)) for index in range(12)])
    assert set(np.diff([index for index, result in enumerate(results) if not result.reused][1:])) == {longest + 1}


def test_what_only_uncovers_the_scene_is_no_newcomer():
    shadowed = SCENE.copy()
    shadowed[100:130, 200:240] //= 3
    results = track(painted_pipeline()[0], [SCENE, shadowed, *[SCENE] * 8])
    assert [index for index, result in enumerate(results) if not result.reused] == [0, 1]


def test_a_bright_newcomer_on_flat_ground_is_no_cut():
    ground = np.full_like(SCENE, 90)
    pipeline, network = painted_pipeline()
    track(pipeline, [ground, paint(ground, green=(250, 100, 50, 40))])
    assert network.temporal_inputs[-1] == [1]


def test_a_newcomer_on_a_moving_camera_is_late_by_no_more_than_the_run():
    frames = [pan(0), *(paint(pan(index), blue=(20, 10, 16, 16)) for index in range(1, MOVING_CAMERA_RUN + 2))]
    assert "blue" in track(painted_pipeline()[0], frames)[-1].labels


@pytest.mark.parametrize(
    "after", [texture(5), texture(5) // 8, SCENE + 40, SCENE * 0], ids=["cut", "dark cut", "lights on", "lens covered"]
)
def test_cuts_and_lighting_jumps_are_computed_at_once(after):
    before = SCENE // 8 if after.max() and after.max() < 40 else SCENE
    assert [result.reused for result in track(painted_pipeline()[0], [before, before, after])] == [False, True, False]


def test_slow_drift_is_measured_from_the_last_computed_frame():
    frames = [SCENE + np.uint8(level) for level in range(40)]  # no two neighbours differ noticeably
    results = track(painted_pipeline(max_reuse=1000)[0], frames)
    assert 2 <= sum(not result.reused for result in results) <= 8


@pytest.mark.parametrize(("similarity", "span"), [(0.9, 3), (0.6, 5), (0.2, 10)])
def test_the_span_follows_the_similarity_and_reads_the_newest_frames_first(similarity, span):
    pipeline, network = painted_pipeline(gate=False)
    network.similarity = similarity
    track(pipeline, [paint(SCENE, red=RED)] * 14)
    assert network.temporal_inputs[:3] == [[], [1], [2, 1]]
    assert network.temporal_inputs[-1] == list(range(13, 13 - span, -1))


def test_a_cut_and_a_new_frame_size_empty_the_memory():
    pipeline, network = painted_pipeline(gate=False)
    track(pipeline, [SCENE, SCENE, texture(5), texture(5), texture(5, (200, 300))])
    assert list(map(len, network.temporal_inputs)) == [0, 1, 0, 1, 0]


def test_a_result_outlives_later_calls_and_the_cameras_buffer():
    pipeline, buffer = painted_pipeline()[0], pan(0)
    first = pipeline.update(buffer)
    for index in range(1, 6):
        buffer[...] = pan(index)
        last = pipeline.update(buffer)
    assert first.xywh[0, 0] == pytest.approx(200, abs=1) and last.xywh[0, 0] == pytest.approx(180, abs=2)


@given(st.integers(1, 700), st.integers(1, 700), st.lists(st.tuples(*[st.floats(0, 1)] * 4), min_size=1, max_size=4))
def test_any_frame_size_gives_consistent_results(width, height, boxes):
    pipeline = painted_pipeline()[0]
    for box in boxes:
        frame = np.full((height, width, 3), 90, np.uint8)
        result = pipeline.update(paint(frame, red=(np.array(box) * [width, height, width, height]).astype(int)))
        assert result.masks.shape == (len(result), height, width) and result.masks.any((1, 2)).all()
        assert (result.xyxy >= 0).all() and (result.xyxy <= [width, height, width, height]).all()

"""The worker is held and released by the tests, so nothing here depends on timing."""

import threading
from contextlib import closing

import numpy as np
import pytest

from runtime import BackendError, Tracker
from runtime.dsddn.steady import SteadyDsddnPipeline
from runtime.options import Options
from runtime.worker import Worker
from tests.support.painted import SPEC, PaintedBackend, paint
from tests.support.scenes import BOX_MODELS, gliding, street, texture, xywh_iou


@pytest.fixture
def release(monkeypatch):
    """Jobs wait until this is called, and it returns once they are done."""
    go, start, workers = threading.Event(), Worker.start, set()

    def held(worker, job):
        workers.add(worker)
        start(worker, lambda: go.wait(60) and job())

    def run():
        go.set()
        for worker in workers:
            finish(worker)
        go.clear()

    finish, close = Worker.finish, Worker.close
    monkeypatch.setattr(Worker, "start", held)
    monkeypatch.setattr(Worker, "finish", lambda _: run())
    monkeypatch.setattr(Worker, "close", lambda worker: (run(), close(worker)))
    return run


def panning(index):
    return np.roll(paint(texture(0), red=(60, 60, 50, 40)), 4 * index, 1)


@pytest.fixture
def painted(release):
    backend = PaintedBackend()
    with closing(SteadyDsddnPipeline(SPEC, backend, Options(steady=True))) as pipeline:
        yield pipeline, backend


def test_a_late_result_is_carried_to_the_present(painted, release):
    pipeline, backend = painted
    assert not any(len(pipeline.update(panning(index))) for index in range(5)) and backend.computed == 0
    release()
    for index in range(5, 9):
        result = pipeline.update(panning(index))
        assert result.labels == ["red"] and result.age[0] == index and result.reused == (index > 5)
        assert xywh_iou(result.xywh, (60 + 4 * index, 60, 50, 40))[0] > 0.8
    release()
    assert pipeline.update(panning(9)).ids.tolist() == [1]


def test_a_result_from_before_a_cut_is_never_shown(painted, release):
    pipeline, other = painted[0], paint(texture(5), blue=(200, 90, 50, 40))
    pipeline.update(panning(0))
    release()
    assert len(pipeline.update(panning(1))) and not len(pipeline.update(other))
    release()
    assert not len(pipeline.update(other))
    release()
    assert pipeline.update(other).labels == ["blue"]


def test_a_still_scene_rests_the_worker(painted, release):
    pipeline, backend = painted
    for _ in range(10):
        result = pipeline.update(panning(0))
        release()
    assert backend.computed == 1 and result.labels == ["red"]


def test_the_workers_error_reaches_the_caller_who_can_go_on(painted, release):
    pipeline, backend = painted
    backend.score = float("nan")
    pipeline.update(panning(0))
    release()
    with pytest.raises(BackendError, match="overflowed"):
        pipeline.update(panning(0))
    backend.score = 0.99
    pipeline.update(panning(0))
    release()
    assert pipeline.update(panning(0)).labels == ["red"]


@pytest.mark.parametrize("model", BOX_MODELS)
def test_boxes_follow_while_the_worker_is_busy(exported, release, model):
    scene = list(gliding(25, [(60, 50), (250, 150)]))
    with Tracker(exported(model).bundle, backend="onnxruntime", steady=True) as tracker:
        for box in scene[0][1]:
            tracker.add(scene[0][0], box)
        for index, (frame, boxes) in enumerate(scene[1:], 1):
            result = tracker.update(buffer := frame.copy())
            buffer[:] = 0
            assert (xywh_iou(result.xywh, boxes[result.ids - 1]) > 0.6).all() and not result.lost.any()
            if index % 4 == 0:
                release()
            if index == 14:
                tracker.remove(1)
        assert result.ids.tolist() == [2] and result.age[0] < 20
        for _ in range(3):
            release()
            result = tracker.update(np.zeros_like(frame))
        assert result.lost[0]


def test_the_real_network_answers_through_the_worker(bundle, release):
    with Tracker(bundle, steady=True) as tracker:
        assert not len(tracker.update(street()[0]))
        release()
        assert "person" in tracker.update(street()[1]).labels
    assert not [each for each in threading.enumerate() if each.name.startswith("edgetrack-network")]

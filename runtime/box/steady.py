"""The box trackers with their networks in a worker. Each frame is answered by following the last result's patches."""

from dataclasses import dataclass, replace

import numpy as np

from runtime.backends.protocol import Backend
from runtime.box.extent import corners_in, trackable
from runtime.box.follower import FOLLOW_ABOVE, Follower
from runtime.box.pipeline import BoxPipeline, Row
from runtime.bundle import ModelSpec
from runtime.options import Options
from runtime.result import Result
from runtime.timing import Stopwatch
from runtime.worker import Worker


class _Shadow:
    """A target as the caller sees it: the worker's last word, moved along with the picture."""

    def __init__(self, row: Row, frame: np.ndarray) -> None:
        self._row, self._frame_size = row, np.array(frame.shape[1::-1], float)
        self._centre, self._size = (row.corners[:2] + row.corners[2:]) / 2, row.corners[2:] - row.corners[:2]
        self._follower = None if row.lost else Follower(frame, self._centre, trackable(self._size))
        self._velocity = self._at_submission = np.zeros(2)
        self._frames = 0

    def note_submission(self) -> None:
        self._at_submission = self._centre

    def take_over(self, older: "_Shadow", frames: int) -> None:
        """Starts from where the older shadow's movement during the wait suggests."""
        self._frames = frames
        if self._follower and (self._frame_size == older._frame_size).all():
            self._centre, self._velocity = self._centre + older._centre - older._at_submission, older._velocity

    def follow(self, frame: np.ndarray) -> Row:
        self._frames += 1
        frame_size = np.array(frame.shape[1::-1], float)
        if self._follower and (frame_size == self._frame_size).all():
            place, likeness = self._follower.find(frame, self._centre + self._velocity)
            place = (place if likeness > FOLLOW_ABOVE else self._centre + self._velocity / 2).clip(0, frame_size)
            self._centre, self._velocity = place, place - self._centre
        corners = corners_in(self._centre, self._size, self._frame_size) * np.tile(frame_size / self._frame_size, 2)
        return replace(self._row, corners=corners, age=self._row.age + self._frames)


@dataclass(frozen=True)
class _Outcome:
    shadows: dict[int, _Shadow]
    reused: bool


class SteadyBoxPipeline(BoxPipeline):
    """`add` and `remove` wait for the worker, as they change what it works on."""

    def __init__(self, spec: ModelSpec, backend: Backend, options: Options) -> None:
        super().__init__(spec, backend, options)
        self._worker: Worker[_Outcome] = Worker()
        self._shadows: dict[int, _Shadow] = {}
        self._waited, self._owed = 0, False

    def reset(self) -> None:
        self._worker.abandon()
        self._waited = 0
        super().reset()

    def close(self) -> None:
        self._worker.close()
        super().close()

    def add(self, frame: np.ndarray, box: object, alone: bool = False) -> int:
        self._worker.finish()
        target_id = super().add(frame, box, alone)
        self._shadows[target_id] = _Shadow(self._row(target_id), frame)
        return target_id

    def remove(self, target_id: int) -> None:
        self._worker.finish()
        super().remove(target_id)
        del self._shadows[target_id]

    def update(self, frame: np.ndarray, must_compute: bool = False) -> Result:
        self._check_started()
        stopwatch, outcome = Stopwatch(), self._worker.take()
        for target_id, shadow in outcome.shadows.items() if outcome else ():
            if target_id in self._shadows:  # it may have been removed since
                shadow.take_over(self._shadows[target_id], self._waited)
                self._shadows[target_id] = shadow
        rows = [shadow.follow(frame) for shadow in self._shadows.values()]
        self._waited, self._owed = self._waited + 1, self._owed or must_compute
        if not self._worker.busy:
            self._submit(frame.copy())  # the camera may write into its buffer again
        stopwatch.lap("gate")
        return self._result(rows, outcome is None or outcome.reused, stopwatch)

    def _submit(self, frame: np.ndarray) -> None:
        frames, must_compute = self._waited, self._owed

        def compute() -> _Outcome:
            for target in self._targets.values():
                target.age += frames - 1
            reused = self._advance(frame, must_compute, Stopwatch())
            return _Outcome({each: _Shadow(self._row(each), frame) for each in self._targets}, reused)

        for shadow in self._shadows.values():
            shadow.note_submission()
        self._waited, self._owed = 0, False
        self._worker.start(compute)

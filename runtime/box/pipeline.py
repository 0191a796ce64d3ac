"""The targets of one stream, each followed by itself."""

from dataclasses import dataclass

import numpy as np

from runtime.backends.protocol import Backend
from runtime.box.extent import checked_box
from runtime.box.matcher import Matcher
from runtime.box.past import Past
from runtime.box.siamdual import SiamDualMatcher
from runtime.box.target import Target
from runtime.box.trdimp import TrDiMPMatcher, TrSiamMatcher
from runtime.bundle import ModelSpec
from runtime.errors import InputError
from runtime.options import Options
from runtime.result import Result
from runtime.timing import Stopwatch

MATCHERS: dict[str, type[Matcher]] = {"trdimp": TrDiMPMatcher, "trsiam": TrSiamMatcher, "siamdual": SiamDualMatcher}
MOST_TARGETS = 100


@dataclass(frozen=True)
class Row:
    id: int
    corners: np.ndarray
    score: float
    lost: bool
    age: int


@dataclass(frozen=True)
class BoxGeometry:
    corners: np.ndarray

    def boxes(self) -> np.ndarray:
        return self.corners

    def masks(self) -> None:
        return None


class BoxPipeline:
    def __init__(self, spec: ModelSpec, backend: Backend, options: Options) -> None:
        self._spec, self._backend, self._options = spec, backend, options
        self._targets: dict[int, Target] = {}
        self._spare: list[Matcher] = []
        self._past, self._last_id = Past(), 0

    def reset(self) -> None:
        for target_id in list(self._targets):
            self.remove(target_id)
        self._past.forget()
        self._last_id = 0

    def close(self) -> None:
        pass

    def warm_up(self) -> None:
        noise = np.random.default_rng(0).integers(0, 256, (96, 96, 3), np.uint8)
        self.add(noise, (32, 32, 32, 32))
        self.update(noise, must_compute=True)
        self.reset()

    def add(self, frame: np.ndarray, box: object, alone: bool = False) -> int:
        """`alone` forgets all other targets, but only once the box is seen to be good."""
        centre, size = checked_box(box, np.array(frame.shape[1::-1], float))
        if alone:
            self.reset()
        if len(self._targets) == MOST_TARGETS:
            raise InputError(f"A tracker follows at most {MOST_TARGETS} targets. Remove one first.")
        if not self._spare:
            self._spare.append(MATCHERS[self._spec.model](self._spec, self._backend, self._options))
        self._targets[self._last_id + 1] = Target(self._spare[-1], self._options, self._past, frame, centre, size)
        self._spare.pop()
        self._last_id += 1
        return self._last_id

    def remove(self, target_id: int) -> None:
        if target_id not in self._targets:
            raise InputError(f"There is no target with id {target_id}. The ids are {list(self._targets)}.")
        self._spare.append(self._targets.pop(target_id).matcher)

    def update(self, frame: np.ndarray, must_compute: bool = False) -> Result:
        self._check_started()
        stopwatch = Stopwatch()
        reused = self._advance(frame, must_compute, stopwatch)
        return self._result(list(map(self._row, self._targets)), reused, stopwatch)

    def _check_started(self) -> None:
        if not self._last_id:
            raise InputError(f"{self._spec.model} follows a box that you give. Call init(frame, (x, y, w, h)) first.")

    def _advance(self, frame: np.ndarray, must_compute: bool, stopwatch: Stopwatch) -> bool:
        """Returns whether the network was skipped for every target."""
        targets = list(self._targets.values())
        searching = any(target.lost for target in targets)
        if must_compute or not searching:  # nothing can be traced across a gap in time
            self._past.forget()
        if searching:
            self._past.note(frame)
        reused = self._backend.each(lambda target: target.update(frame, must_compute, stopwatch), targets)
        return bool(reused) and all(reused)

    def _row(self, target_id: int) -> Row:
        target = self._targets[target_id]
        return Row(target_id, target.corners(), target.score, target.lost, target.age)

    def _result(self, rows: list[Row], reused: bool, stopwatch: Stopwatch) -> Result:
        return Result(
            ids=np.array([row.id for row in rows], np.int64),
            scores=np.array([row.score for row in rows], np.float32),
            labels=self._spec.classes * len(rows),
            class_ids=np.zeros(len(rows), np.int64),
            lost=np.array([row.lost for row in rows], bool),
            age=np.array([row.age for row in rows], np.int64),
            reused=reused,
            timings=stopwatch.milliseconds,
            _geometry=BoxGeometry(np.array([row.corners for row in rows], np.float32).reshape(-1, 4)),
        )

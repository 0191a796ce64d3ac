"""DSDDN with its network in a worker. Flow answers every frame, and carries each late result to the present."""

from dataclasses import dataclass, replace

import numpy as np

from runtime.backends.protocol import Backend
from runtime.bundle import ModelSpec
from runtime.dsddn.pipeline import DsddnPipeline, Row
from runtime.dsddn.sampler import Sampler, Verdict
from runtime.motion import Motion, Thumbnail
from runtime.options import Options
from runtime.resize import Size, fit
from runtime.result import Result
from runtime.timing import Stopwatch
from runtime.worker import Worker


@dataclass
class _Wait:
    """What has happened since the frame that the worker has."""

    motion: Motion
    frames: int = 0


class SteadyDsddnPipeline(DsddnPipeline):
    _owed: bool  # the network is due as soon as the worker is free

    def __init__(self, spec: ModelSpec, backend: Backend, options: Options) -> None:
        self._worker: Worker[tuple[list[Row], Sampler]] = Worker()
        super().__init__(spec, backend, options)

    def reset(self) -> None:
        self._worker.abandon()
        super().reset()

    def close(self) -> None:
        self._worker.close()

    def update(self, frame: np.ndarray, must_compute: bool = False) -> Result:
        stopwatch = Stopwatch()
        thumbnail = self._take_in(frame, stopwatch)
        fresh = self._adopt(thumbnail)
        verdict = self._sampler.follow(thumbnail)
        if verdict.cut:
            self._start_stream(self._frame_size)
            self._sampler.set_key(thumbnail, [])
        self._owed = self._owed or must_compute
        if self._wait:
            self._wait.motion.advance(thumbnail)
            self._wait.frames += 1
        stopwatch.lap("gate")
        if not self._worker.busy and (self._owed or not verdict.reuse):
            self._submit(fit(frame, self._size), thumbnail, replace(verdict, cut=self._after_cut))
            stopwatch.lap("resize")
        return self._result(verdict.planes, not fresh, stopwatch)

    def _start_stream(self, frame_size: Size) -> None:
        super()._start_stream(frame_size)
        self._wait: _Wait | None = None  # so whatever the worker has is never shown
        self._owed = self._after_cut = True

    def _adopt(self, current: Thumbnail) -> bool:
        try:
            outcome = self._worker.take()
        except Exception:
            self._start_stream(self._frame_size)
            raise
        if outcome is None or self._wait is None:
            return False
        self._rows, self._sampler = outcome
        self._sampler.catch_up(self._wait.motion, self._wait.frames, current)
        self._wait = None
        return True

    def _submit(self, image: np.ndarray, key: Thumbnail, verdict: Verdict) -> None:
        previous, frame_index = self._sampler, self._frame_index

        def compute() -> tuple[list[Row], Sampler]:
            rows, found = self._compute(image, self._span(previous, key), verdict, frame_index, Stopwatch())
            sampler = Sampler(self._backend, self._options, self._flow)
            sampler.set_key(key, found)
            return rows, sampler

        self._wait, self._owed, self._after_cut = _Wait(Motion(self._flow, key)), False, False
        self._worker.start(compute)

"""A frame's way through DSDDN: the sampler, then for a computed frame the detector and the associator."""

from typing import NamedTuple

import numpy as np

from runtime.backends.protocol import Backend
from runtime.bundle import ModelSpec
from runtime.dsddn import planes
from runtime.dsddn.association import Associator, Track
from runtime.dsddn.detector import Detector
from runtime.dsddn.groups import part_groups
from runtime.dsddn.memory import span_for
from runtime.dsddn.planes import Outline, PlaneGeometry
from runtime.dsddn.sampler import Sampler, Verdict
from runtime.motion import Flow, Thumbnail
from runtime.options import Options
from runtime.resize import Size, fit, size_of
from runtime.result import Result
from runtime.timing import Stopwatch


class Row(NamedTuple):
    """An object as of the key frame."""

    id: int
    score: float
    class_id: int


class DsddnPipeline:
    _rows: list[Row]

    def __init__(self, spec: ModelSpec, backend: Backend, options: Options) -> None:
        self._backend, self._options, self._classes = backend, options, spec.classes
        self._size = (spec.settings["width"], spec.settings["height"])
        self._canvas = planes.canvas_size(self._size)
        self._flow = Flow(*self._canvas)
        self._detector = Detector(spec, backend, options)
        self.reset()

    def reset(self) -> None:
        self._associator = Associator(self._options.cues)
        self._visible: list[Track] = []  # in the order of the sampler's planes
        self._frame_index = 0
        self._start_stream(self._size)

    def close(self) -> None:
        pass

    def warm_up(self) -> None:
        ramp = np.indices((self._size[1], self._size[0], 3)).sum(0).astype(np.uint8)
        self.update(ramp)
        self.reset()

    def update(self, frame: np.ndarray, must_compute: bool = False) -> Result:
        stopwatch = Stopwatch()
        thumbnail = self._take_in(frame, stopwatch)
        verdict = self._sampler.judge(thumbnail, must_compute)
        stopwatch.lap("gate")
        objects = verdict.planes
        if not verdict.reuse:
            image, span = fit(frame, self._size), self._span(self._sampler, thumbnail)
            stopwatch.lap("resize")
            self._rows, found = self._compute(image, span, verdict, self._frame_index, stopwatch)
            objects = self._sampler.set_key(thumbnail, found, self._detector.near_misses)
            stopwatch.lap("associate")
        return self._result(objects, verdict.reuse, stopwatch)

    def _start_stream(self, frame_size: Size) -> None:
        self._frame_size = frame_size
        self._sampler = Sampler(self._backend, self._options, self._flow)
        self._rows = []

    def _take_in(self, frame: np.ndarray, stopwatch: Stopwatch) -> Thumbnail:
        if size_of(frame) != self._frame_size:
            self._start_stream(size_of(frame))
        self._frame_index += 1
        thumbnail = Thumbnail(fit(frame, self._canvas))
        stopwatch.lap("resize")
        return thumbnail

    def _span(self, sampler: Sampler, thumbnail: Thumbnail) -> int:
        return span_for(sampler.similarity(thumbnail)) if self._options.span is None else self._options.span

    def _compute(
        self, image: np.ndarray, span: int, verdict: Verdict, frame_index: int, stopwatch: Stopwatch
    ) -> tuple[list[Row], list[np.ndarray]]:
        if verdict.cut:
            self._detector.memory.clear()
            self._associator.forget_places()
        for track, plane in zip(self._visible, verdict.planes, strict=False):
            if (expected := Outline(plane)).area:
                track.outline = expected
        detections = self._detector.detect(image, span, self._associator.expected_boxes(), stopwatch)
        detections = part_groups(detections, self._visible, frame_index)
        pairs = self._associator.assign(detections, frame_index, self._options.max_instances)
        self._visible = [track for track, _ in pairs]
        rows = [Row(track.id, track.score, int(track.votes.argmax())) for track in self._visible]
        return rows, [detection.plane for _, detection in pairs]

    def _result(self, objects: list[np.ndarray], reused: bool, stopwatch: Stopwatch) -> Result:
        in_sight = [index for index, plane in enumerate(objects) if plane.max() > planes.EDGE]
        rows = [self._rows[index] for index in in_sight]
        return Result(
            ids=np.array([row.id for row in rows], np.int64),
            scores=np.array([row.score for row in rows], np.float32),
            labels=[self._classes[row.class_id] for row in rows],
            class_ids=np.array([row.class_id for row in rows], np.int64),
            lost=np.zeros(len(rows), bool),
            age=np.full(len(rows), self._sampler.run, np.int64),
            reused=reused,
            timings=stopwatch.milliseconds,
            _geometry=PlaneGeometry([objects[index] for index in in_sight], self._frame_size),
        )

"""A frame's way through DSDDN: the sampler, then for a computed frame the detector and the associator."""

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
from runtime.motion import Thumbnail
from runtime.options import Options
from runtime.resize import Size, fit, size_of
from runtime.result import Result
from runtime.timing import Stopwatch


class DsddnPipeline:
    def __init__(self, spec: ModelSpec, backend: Backend, options: Options) -> None:
        self._backend, self._options, self._classes = backend, options, spec.classes
        self._size = (spec.settings["width"], spec.settings["height"])
        self._canvas = planes.canvas_size(self._size)
        self._detector = Detector(spec, backend, options)
        self.reset()

    def reset(self) -> None:
        self._associator = Associator(self._options.cues)
        self._frame_index = 0
        self._start_stream(self._size)

    def _start_stream(self, frame_size: Size) -> None:
        self._frame_size = frame_size
        self._sampler = Sampler(self._backend, self._options, self._canvas)
        self._visible: list[Track] = []  # in the order of the sampler's planes

    def warm_up(self) -> None:
        ramp = np.indices((self._size[1], self._size[0], 3)).sum(0).astype(np.uint8)
        self.update(ramp)
        self.reset()

    def update(self, frame: np.ndarray, must_compute: bool = False) -> Result:
        stopwatch = Stopwatch()
        if size_of(frame) != self._frame_size:
            self._start_stream(size_of(frame))
        self._frame_index += 1
        thumbnail = Thumbnail(fit(frame, self._canvas))
        stopwatch.lap("resize")
        verdict = self._sampler.judge(thumbnail, must_compute)
        stopwatch.lap("gate")
        objects = verdict.planes if verdict.reuse else self._compute(frame, thumbnail, verdict, stopwatch)
        in_sight = [row for row, plane in enumerate(objects) if plane.max() > planes.EDGE]
        tracks = [self._visible[row] for row in in_sight]
        return Result(
            ids=np.array([track.id for track in tracks], np.int64),
            scores=np.array([track.score for track in tracks], np.float32),
            labels=[self._classes[track.votes.argmax()] for track in tracks],
            lost=np.zeros(len(tracks), bool),
            age=np.full(len(tracks), self._sampler.run, np.int64),
            reused=verdict.reuse,
            timings=stopwatch.milliseconds,
            _geometry=PlaneGeometry([objects[row] for row in in_sight], self._frame_size),
        )

    def _compute(
        self, frame: np.ndarray, thumbnail: Thumbnail, verdict: Verdict, stopwatch: Stopwatch
    ) -> list[np.ndarray]:
        if verdict.cut:
            self._detector.memory.clear()
            self._associator.forget_places()
        for track, plane in zip(self._visible, verdict.planes, strict=False):
            if (expected := Outline(plane)).area:
                track.outline = expected
        span = span_for(self._sampler.similarity(thumbnail)) if self._options.span is None else self._options.span
        stopwatch.lap("gate")
        image = fit(frame, self._size)
        stopwatch.lap("resize")
        detections = self._detector.detect(image, span, self._associator.expected_boxes(), stopwatch)
        detections = part_groups(detections, self._visible, self._frame_index)
        pairs = self._associator.assign(detections, self._frame_index, self._options.max_instances)
        self._visible = [track for track, _ in pairs]
        objects = self._sampler.set_key(thumbnail, [detection.plane for _, detection in pairs])
        stopwatch.lap("associate")
        return objects

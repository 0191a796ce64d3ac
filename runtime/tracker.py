"""The public tracker: a bundle, a backend and a pipeline behind `update`."""

import logging
import math
import threading
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from numbers import Real
from pathlib import Path

import numpy as np

from runtime.backends.select import open_backend
from runtime.backends.tensorrt.engine_cache import EnginePolicy
from runtime.box.pipeline import BoxPipeline
from runtime.bundle import Bundle
from runtime.errors import InputError
from runtime.frames import as_bgr
from runtime.hardware import usable_cores
from runtime.options import Options, check_number
from runtime.pipelines import Pipeline, make_pipeline
from runtime.result import Result

logger = logging.getLogger("edgetrack")
Box = Sequence[float] | np.ndarray
LONG_GAP = 0.5  # seconds between two frames after which the second is always computed


@dataclass(frozen=True)
class TrackerInfo:
    model: str
    preset: str
    backend: str
    precision: str
    plugin: bool  # TensorRT runs deformable attention in edgetrack's own kernel
    gate: bool
    classes: list[str]


class Tracker:
    """Tracks objects through the frames of one stream.

    Args:
        bundle: a folder written by `edgetrack export`.
        backend: "auto", "tensorrt", "openvino" or "onnxruntime". A named one that cannot run is an error.
        precision: "auto", "int8", "fp16" or "fp32". "auto" is the fastest that the bundle holds.
        gate: whether to skip the network on frames that barely changed.
        threads: CPU threads for the network; None uses every core, or with `steady` leaves one if it can.
        classes: DSDDN's names to report; None reports all.
        score_threshold: DSDDN reports no object below this score. A new one needs its square root.
        max_instances: the most objects that DSDDN reports in one frame, up to 100.
        max_reuse: the most reused frames in a row. None is the model's own default, here and in the next.
        gate_threshold: a frame is reused if the gate's score is above this. Lower is faster; 1 never reuses.
        reuse: how DSDDN's masks reach a reused frame: "flow", or the paper's "hybrid", "offset" or "copy".
        steady: run the network in a worker, and answer every frame at once from its latest result.
        cache_dir: where TensorRT engines are kept; None is the user's cache folder.
        build: False refuses to build a missing TensorRT engine, which takes minutes.
    """

    def __init__(
        self,
        bundle: str | Path,
        *,
        backend: str = "auto",
        precision: str = "auto",
        gate: bool = Options.gate,
        threads: int | None = None,
        classes: Sequence[str] | None = None,
        score_threshold: float = Options.score_threshold,
        max_instances: int = Options.max_instances,
        max_reuse: int | None = None,
        gate_threshold: float | None = None,
        reuse: str = Options.reuse,
        steady: bool = False,
        cache_dir: str | Path | None = None,
        build: bool = True,
    ) -> None:
        options = Options(gate, gate_threshold, max_reuse, reuse, classes, score_threshold, max_instances, steady)
        if threads is not None:
            check_number("threads", threads, 1, 1024, whole=True)
        opened = Bundle(bundle)
        if threads is None and steady:
            # One core is left to the caller, unless that halves DSDDN's: late masks cost more than a shared core.
            cores = usable_cores()
            threads = max(cores - 1, min(cores, 1 if opened.spec.follows_box else 2))
        options.wanted(opened.spec.classes)  # a misspelt class is refused before any engine is built
        if opened.random_weights:
            logger.warning("%s holds RANDOM WEIGHTS: it is good for timing, and its results mean nothing.", bundle)
        with opened.blamed(), ExitStack() as on_failure:
            self._backend, variant = open_backend(opened, backend, precision, threads, EnginePolicy(cache_dir, build))
            on_failure.callback(self._backend.close)
            self._pipeline: Pipeline | None = make_pipeline(opened.spec, self._backend, options)
            on_failure.callback(self._pipeline.close)
            self._pipeline.warm_up()
            on_failure.pop_all()
        self._lock = threading.Lock()
        self._last_timestamp: float | None = None
        spec = opened.spec
        self.info = TrackerInfo(
            spec.model, opened.preset, variant.backend, variant.precision, variant.plugin, gate, list(spec.classes)
        )
        logger.info("Running %s as %s.", spec.model, variant.name)

    def init(self, frame: np.ndarray, box: Box) -> int:
        """Follows only the target with this x, y, width and height in the frame. Returns its id, which is 1."""
        frame = as_bgr(frame)
        with self._lock:
            target_id = self._box_pipeline().add(frame, box, alone=True)
            self._last_timestamp = None
            return target_id

    def add(self, frame: np.ndarray, box: Box) -> int:
        """Follows one more target, from its box in the latest frame. Returns its id."""
        frame = as_bgr(frame)
        with self._lock:
            return self._box_pipeline().add(frame, box)

    def remove(self, target_id: int) -> None:
        check_number("A target's id", target_id, 1, whole=True)
        with self._lock:
            self._box_pipeline().remove(target_id)

    def update(self, frame: np.ndarray, timestamp: float | None = None) -> Result:
        """Tracks the next frame, BGR uint8 of any size. `timestamp` is in seconds, on any clock."""
        frame = as_bgr(frame)
        if timestamp is not None and not (isinstance(timestamp, Real) and math.isfinite(timestamp)):
            raise InputError(f"timestamp must be a finite number of seconds, not {timestamp!r}.")
        with self._lock:
            pipeline = self._open_pipeline()
            last, self._last_timestamp = self._last_timestamp, timestamp
            after_gap = last is not None and timestamp is not None and not 0 <= timestamp - last <= LONG_GAP
            return pipeline.update(frame, must_compute=after_gap)

    def reset(self) -> None:
        """Forgets every object, as for a new video. Ids start again from 1."""
        with self._lock:
            self._open_pipeline().reset()
            self._last_timestamp = None

    def close(self) -> None:
        with self._lock:
            if self._pipeline is not None:
                self._pipeline.close()
                self._pipeline = None
                self._backend.close()

    def __enter__(self) -> "Tracker":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _box_pipeline(self) -> BoxPipeline:
        if not isinstance(pipeline := self._open_pipeline(), BoxPipeline):
            raise InputError(f"{self.info.model} finds its own objects, and takes no box. Call update(frame) alone.")
        return pipeline

    def _open_pipeline(self) -> Pipeline:
        if self._pipeline is None:
            raise InputError("This tracker is closed. Make a new one.")
        return self._pipeline

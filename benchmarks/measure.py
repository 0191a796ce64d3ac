"""Times one configuration. Each runs in a process of its own, so that its peak memory is its own."""

import multiprocessing
import re
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from benchmarks.power import PowerMeter
from footage.targets import find_targets
from runtime.box.pipeline import BoxPipeline
from runtime.bundle import Bundle
from runtime.errors import InputError
from runtime.hardware import read_text
from runtime.options import Options
from runtime.pipelines import Pipeline, make_pipeline
from runtime.self_check import example_error
from runtime.sources.video import VideoFile
from runtime.tracker import Tracker

EAGER = "pytorch"
_SAME_NETWORK = 0.01


@dataclass(frozen=True)
class Job:
    bundle: Path
    source: Path
    box: list[float] | None
    frames: int  # of each clip
    threads: int | None
    checkpoint: Path | None
    backend: str
    precision: str
    gate: bool
    objects: int | None = None  # copies of a box tracker's target, or DSDDN's `max_instances`


@dataclass(frozen=True)
class Row:
    backend: str
    precision: str
    plugin: bool
    gate: bool
    frames: int
    fps: float
    p50_ms: float
    p99_ms: float
    reused: float
    stages_ms: dict[str, float]  # means over all frames
    peak_memory_mb: float | None
    joules_per_frame: float | None
    objects: float  # in the mean frame
    load_seconds: float


def _eager_pipeline(job: Job) -> Pipeline:
    import torch

    from export.eager import EagerBackend
    from export.models import LOADERS

    if job.threads:
        torch.set_num_threads(job.threads)
    bundle = Bundle(job.bundle)
    size = (bundle.spec.settings["width"], bundle.spec.settings["height"])
    shape = (None, None) if bundle.spec.follows_box else (bundle.spec.classes, size)
    model = LOADERS[bundle.spec.model](bundle.preset, job.checkpoint, *shape)
    backend = EagerBackend(model.graphs)
    if any(example_error(backend, bundle.file(bundle.self_check), graph)[0] > _SAME_NETWORK for graph in model.graphs):
        raise InputError("the bundle was exported from other weights; give them with --checkpoint")
    pipeline = make_pipeline(bundle.spec, backend, Options(gate=job.gate))
    pipeline.warm_up()
    return pipeline


def process_status(name: str) -> int | None:
    """Linux's figures, with memory in KiB. Unlike getrusage's, the peak does not start from the parent process's."""
    found = re.search(rf"{name}:\s*(\d+)", read_text(Path("/proc/self/status")))
    return int(found[1]) if found else None


def measure(job: Job) -> Row:
    """Times `update` and the reading of boxes and full-size masks. Decoding and `init` are left out."""
    latencies: list[float] = []
    stages: Counter[str] = Counter()
    reused = objects = 0
    backend, precision, plugin, opening = job.backend, job.precision, False, time.perf_counter()
    if job.threads:
        cv2.setNumThreads(job.threads)
    with ExitStack() as stack:
        tracker: Pipeline | Tracker
        if job.backend == EAGER:
            tracker = _eager_pipeline(job)
        else:
            options: dict[str, Any] = {"gate": job.gate, "threads": job.threads}
            options |= {"max_instances": job.objects} if job.objects else {}
            tracker = Tracker(job.bundle, backend=backend, precision=precision, **options)
            info = stack.enter_context(tracker).info
            backend, precision, plugin = info.backend, info.precision, info.plugin
        load_seconds = time.perf_counter() - opening
        meter = stack.enter_context(PowerMeter())
        for clip in find_targets(job.source, spec := Bundle(job.bundle).spec, job.box):
            tracker.reset()
            start = clip.starts()[0]
            for index, (frame, _) in enumerate(islice(clip.source.frames(start), job.frames)):
                if index == 0 and spec.follows_box:
                    assert isinstance(tracker, Tracker | BoxPipeline)
                    for _copy in range(job.objects or 1):
                        tracker.add(frame, clip.box_at(start, frame))
                started = time.perf_counter()
                result = tracker.update(frame)
                updated = time.perf_counter()
                _ = result.xywh, result.masks
                finished = time.perf_counter()
                latencies.append(finished - started)
                stages.update(result.timings | {"read": 1e3 * (finished - updated)})
                reused, objects = reused + result.reused, objects + len(result)
    count, mean = len(latencies), float(np.mean(latencies))
    p50, p99 = (1e3 * np.percentile(latencies, [50, 99])).tolist()
    stage_means = {stage: total / count for stage, total in stages.items()}
    joules = None if meter.watts is None else meter.watts * mean
    return Row(
        backend,
        precision,
        plugin,
        job.gate,
        count,
        1 / mean,
        p50,
        p99,
        reused / count,
        stage_means,
        peak * 1024 / 1e6 if (peak := process_status("VmHWM")) else None,
        joules,
        objects / count,
        load_seconds,
    )


def _decode_in_turn() -> None:
    VideoFile.threads = 1  # more would decode the next frames while this one is timed


def in_new_process(job: Job) -> Row:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _decode_in_turn) as pool:
        return pool.submit(measure, job).result()

"""Whether memory, threads or latency grow over a long run, or over many trackers.

From a checkout: `python -m benchmarks.soak BUNDLE VIDEO`. The video is looped, so its objects come and go.
"""

import argparse
import gc
import time
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from benchmarks.measure import process_status
from footage.targets import pick_box
from runtime import Tracker, open_source
from runtime.bundle import Bundle

LOOP = 250  # frames
EARLY = 0.1  # of the run
COMPARED_LOOPS = 8  # the most that a median is taken over


class Reading(NamedTuple):
    after: int  # frames, or trackers
    memory_mb: float
    threads: int
    median_ms: float


def _reading(count: int, seconds: Sequence[float] | np.ndarray) -> Reading:
    gc.collect()
    memory, threads = (process_status(name) or 0 for name in ("VmRSS", "Threads"))
    return Reading(count, round(memory * 1024 / 1e6, 1), threads, round(1e3 * float(np.median(seconds)), 3))


def long_run(bundle: Path, frames: Sequence[np.ndarray], loops: int, **options: Any) -> tuple[Reading, Reading]:
    """After a tenth of the run, and at its end. A box tracker swaps the older of two targets in each loop."""
    early, follows_box = max(1, round(EARLY * loops)), Bundle(bundle).spec.follows_box
    seconds, readings = np.ones((min(early, COMPARED_LOOPS), len(frames))), []
    with Tracker(bundle, **options) as tracker:
        for loop in range(loops + 1):  # the first only fills the tracker
            if follows_box:
                frame = frames[len(frames) * 2 // 5]
                if (newest := tracker.add(frame, pick_box(frame))) > 2:
                    tracker.remove(newest - 2)
            for index, frame in enumerate(frames):
                started = time.perf_counter()
                result = tracker.update(frame)
                _ = result.xywh, result.masks
                seconds[loop % len(seconds), index] = time.perf_counter() - started
            if loop in (early, loops):
                readings.append(_reading(loop * len(frames), seconds))
    return readings[0], readings[-1]


def reopen(bundle: Path, frame: np.ndarray, count: int, **options: Any) -> tuple[Reading, Reading]:
    """After a tenth of the trackers have been opened, used and closed, and after all."""
    early, follows_box, seconds, readings = max(1, round(EARLY * count)), Bundle(bundle).spec.follows_box, [], []
    for number in range(1, count + 1):
        started = time.perf_counter()
        with Tracker(bundle, steady=number % 2 == 0, **options) as tracker:
            if follows_box:
                tracker.init(frame, pick_box(frame))
            tracker.update(frame)
        seconds.append(time.perf_counter() - started)
        if number in (early, count):
            readings.append(_reading(number, seconds[-early:]))
    return readings[0], readings[-1]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle", type=Path)
    parser.add_argument("video", type=Path)
    parser.add_argument("--frames", type=int, default=50_000)
    parser.add_argument("--trackers", type=int, default=200)
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()
    looped = [frame for frame, _ in islice(open_source(arguments.video).frames(), LOOP)]
    if arguments.frames:
        loops = max(2, arguments.frames // len(looped))
        print("frames:", *long_run(arguments.bundle, looped, loops, threads=arguments.threads), flush=True)
    if arguments.trackers:
        print("trackers:", *reopen(arguments.bundle, looped[0], arguments.trackers, threads=arguments.threads))

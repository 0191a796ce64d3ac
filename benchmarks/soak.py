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
COMPARED_LOOPS = 10  # the most that the medians are taken over


class Reading(NamedTuple):
    after: int  # frames, or trackers
    memory_mb: float
    threads: int
    median_ms: float | None = None


def _reading(count: int) -> Reading:
    gc.collect()
    memory, threads = (process_status(name) or 0 for name in ("VmRSS", "Threads"))
    return Reading(count, round(memory * 1024 / 1e6, 1), threads)


def _play(trackers: Sequence[Tracker], frames: Sequence[np.ndarray], follows_box: bool) -> np.ndarray:
    """Seconds, [frames, trackers]. A box tracker first swaps the older of its two targets for a new one."""
    for tracker in trackers if follows_box else ():
        frame = frames[len(frames) * 2 // 5]
        if (newest := tracker.add(frame, pick_box(frame))) > 2:
            tracker.remove(newest - 2)
    seconds = np.zeros((len(frames), len(trackers)))
    for index, frame in enumerate(frames):
        for number in np.roll(range(len(trackers)), index):  # the second to go finds the frame in the cache
            started = time.perf_counter()
            result = trackers[number].update(frame)
            _ = result.xywh, result.masks
            seconds[index, number] = time.perf_counter() - started
    return seconds


def long_run(bundle: Path, frames: Sequence[np.ndarray], loops: int, **options: Any) -> tuple[Reading, Reading]:
    """After a tenth of the run, and at its end.

    A machine's speed drifts. So a second tracker is run to the earlier age, and the two are then timed in turns.
    """
    early, follows_box, readings = max(2, round(EARLY * loops)), Bundle(bundle).spec.follows_box, []
    with Tracker(bundle, **options) as old:
        for loop in range(1, loops + 1):
            _play([old], frames, follows_box)
            if loop in (early, loops):
                readings.append(_reading(loop * len(frames)))
        with Tracker(bundle, **options) as young:
            for _ in range(early):
                _play([young], frames, follows_box)
            # They swap places with each loop, so that each goes first on every frame as often as the other.
            orders = [(-1) ** loop for loop in range(min(early, COMPARED_LOOPS))]
            seconds = np.vstack([_play([young, old][::order], frames, follows_box)[:, ::order] for order in orders])
    first, last = (1e3 * np.median(seconds, 0)).round(3).tolist()
    return readings[0]._replace(median_ms=first), readings[-1]._replace(median_ms=last)


def reopen(bundle: Path, frame: np.ndarray, count: int, **options: Any) -> tuple[Reading, Reading]:
    """After a tenth of the trackers have been opened, used and closed, and after all."""
    early, follows_box, readings = max(2, round(EARLY * count)), Bundle(bundle).spec.follows_box, []
    for number in range(1, count + 1):
        with Tracker(bundle, steady=number % 2 == 0, **options) as tracker:
            if follows_box:
                tracker.init(frame, pick_box(frame))
            tracker.update(frame)
        if number in (early, count):
            readings.append(_reading(number))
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

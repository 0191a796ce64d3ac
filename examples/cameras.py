"""Several cameras in one process: `python examples/cameras.py bundles/dsddn SOURCE SOURCE...`.

Each has a tracker and a thread of its own. A source is a video, a camera's number or a URL.
"""

import os
import sys
import threading

from runtime import Tracker, open_source

bundle, *addresses = sys.argv[1:]
cores_each = max(1, (os.cpu_count() or 1) // len(addresses))  # or the trackers would fight over the cores


def watch(number: int, address: str) -> None:
    with Tracker(bundle, threads=cores_each) as tracker:
        for frame, timestamp in open_source(address).frames():
            result = tracker.update(frame, timestamp)
            sys.stdout.write(f"camera {number}: {dict(zip(result.ids.tolist(), result.labels, strict=True))}\n")


watchers = [threading.Thread(target=watch, args=each, daemon=True) for each in enumerate(addresses, 1)]
for watcher in watchers:
    watcher.start()
for watcher in watchers:
    watcher.join()

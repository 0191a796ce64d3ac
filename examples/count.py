"""Counts the objects that cross the middle of a fixed camera's view: `python examples/count.py bundles/dsddn VIDEO`."""

import sys
from collections import Counter

from runtime import Tracker, open_source

MARGIN = 0.02  # of the width, so that an object that stands on the line is not counted again and again
FORGET_AFTER = 10.0  # seconds

bundle, video = sys.argv[1:]
crossings: Counter[str] = Counter()
sides: dict[int, tuple[str, float]] = {}  # each id's last side, and when it was there

with Tracker(bundle) as tracker:
    for frame, timestamp in open_source(video).frames():
        result = tracker.update(frame, timestamp)
        for track_id, label, (left, _, right, _) in zip(result.ids.tolist(), result.labels, result.xyxy, strict=True):
            if abs(offset := (left + right) / 2 / frame.shape[1] - 0.5) > MARGIN:
                side = "right" if offset > 0 else "left"
                if track_id in sides and sides[track_id][0] != side:
                    crossings[f"{label} to the {side}"] += 1
                sides[track_id] = side, timestamp
        sides = {each: seen for each, seen in sides.items() if timestamp - seen[1] < FORGET_AFTER}

print(dict(crossings))

"""How many frames later the gated tracker reports a new object than the ungated one does.

Run it from a checkout as `python -m benchmarks.arrivals BUNDLE VIDEO`.
"""

import argparse
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from benchmarks.table import format_table
from runtime import Tracker
from runtime.boxes import box_iou
from runtime.sources.opening import open_source

SAME_OBJECT_IOU = 0.3


@dataclass
class Arrival:
    label: str
    frame: int
    first_box: np.ndarray
    last_box: np.ndarray
    seen: int = 0  # frames in which the ungated tracker reported it
    delay: int | None = None  # None if the gated tracker never did

    @property
    def moved(self) -> bool:
        """False for a detection that only flickers on the scenery."""
        return bool(box_iou(self.first_box, self.last_box)[0, 0] < 0.5)


def measure_arrivals(bundle: str, frames: Iterable[np.ndarray]) -> list[Arrival]:
    """The objects that the ungated tracker first reports after the first frame."""
    arrivals: dict[int, Arrival] = {}
    with Tracker(bundle, gate=False) as ungated, Tracker(bundle) as gated:
        for index, frame in enumerate(frames):
            expected, actual = ungated.update(frame), gated.update(frame)
            for track, label, box in zip(expected.ids.tolist(), expected.labels, expected.xyxy, strict=True):
                arrival = arrivals.setdefault(track, Arrival(label, index, box, box))
                arrival.last_box, arrival.seen = box, arrival.seen + 1
            for arrival in arrivals.values():
                if arrival.delay is None and (box_iou(arrival.last_box, actual.xyxy) > SAME_OBJECT_IOU).any():
                    arrival.delay = index - arrival.frame
    return [arrival for arrival in arrivals.values() if arrival.frame]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle")
    parser.add_argument("video")
    arguments = parser.parse_args()
    found = measure_arrivals(arguments.bundle, (frame for frame, _ in open_source(arguments.video).frames()))
    columns = ("label", "frame", "seen", "moved", "delay")
    print(format_table([{name: str(getattr(each, name)) for name in columns} for each in found]))

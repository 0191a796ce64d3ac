"""How often a box tracker notices that its target is hidden, and finds it again when it is back.

Run it from a checkout as `python -m benchmarks.vanishing BUNDLE DATASET [DATASET ...]`.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from benchmarks.table import format_table
from footage.tracks import find_tracks
from runtime import Result, Tracker
from runtime.boxes import from_xywh, grown, paired_iou
from runtime.images import read_image

SHOWN, HIDDEN, BACK = 20, 60, 15  # frames of the footage, one stretch after the other
LENGTH = SHOWN + HIDDEN + BACK
COVERED = 300  # dark frames
NOTICED = 5  # frames
TRACKED_IOU, FOUND_IOU = 0.4, 0.3
UNVEILING = 8  # frames in which a target comes back, as from behind an obstacle
PAINTED, UNVEILED = "painted out", "painted out, back by degrees"
PAUSED, MOVED_ON = "covered, scene paused", "covered, scene moved on"
FAULTS = (PAINTED, UNVEILED, PAUSED, MOVED_ON)


class Trial(NamedTuple):
    lost: bool  # within NOTICED frames
    held: bool  # and from then on, until it was back
    found: bool  # within BACK frames
    misled: bool  # it ended on something else, with no flag


def painted_out(frame: np.ndarray, box: np.ndarray, share: float = 1) -> np.ndarray:
    """The box and a margin take the mean colour of their surroundings. `share` is how much of that, from the left."""
    if np.isnan(box).any():
        return frame
    corners, side = from_xywh(box).astype(int), box[2:].max()
    hole, painted = np.zeros(frame.shape[:2], bool), frame.copy()
    hole[grown(corners, 1 + int(0.1 * side))] = True
    around = grown(corners, 4 + int(0.4 * side))
    colour = frame[around][~hole[around]].mean(0)
    if share < 1:
        hole[:, max(0, round(box[0] + share * box[2])) :] = False
    painted[hole] = colour
    return painted


def _darkness(shape: tuple[int, ...]) -> Iterator[np.ndarray]:
    noise = cv2.blur(np.random.default_rng(0).integers(0, 30, shape, np.uint8), (2, 2))
    return (np.roll(noise, 7 * index, 0) for index in range(COVERED))


def _is_on(result: Result, box: np.ndarray, least: float) -> bool:
    return bool(not result.lost[0] and paired_iou(result.xyxy[0], from_xywh(box)) > least)


def try_fault(tracker: Tracker, frames: Sequence[np.ndarray], boxes: np.ndarray, fault: str) -> Trial | None:
    """There is no trial if the tracker was off its target before the fault, or if the target is not there after it."""
    start = SHOWN if fault == PAUSED else SHOWN + HIDDEN
    back = range(start, start + BACK)
    if np.isnan(boxes[[0, SHOWN - 1, *back]]).any():
        return None
    tracker.init(frames[0], boxes[0])
    if not _is_on([tracker.update(frame) for frame in frames[1:SHOWN]][-1], boxes[SHOWN - 1], TRACKED_IOU):
        return None
    painted = (painted_out(frames[index], boxes[index]) for index in range(SHOWN, start))
    hidden = painted if fault in (PAINTED, UNVEILED) else _darkness(frames[0].shape)
    lost = [tracker.update(frame).lost[0] for frame in hidden]
    returned = [frames[index] for index in back]
    for step in range(UNVEILING - 1 if fault == UNVEILED else 0):
        returned[step] = painted_out(returned[step], boxes[start + step], 1 - (step + 1) / UNVEILING)
    results = list(map(tracker.update, returned))
    found = any(_is_on(result, boxes[index], FOUND_IOU) for result, index in zip(results, back, strict=True))
    return Trial(any(lost[:NOTICED]), all(lost[NOTICED - 1 :]), found, not found and not results[-1].lost[0])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle")
    parser.add_argument("datasets", nargs="+", type=Path)
    parser.add_argument("--start", type=int, default=0, help="each sequence's first trial starts at this frame")
    parser.add_argument("--every", type=int, default=LENGTH, help="frames from one trial's start to the next's")
    parser.add_argument("--threads", type=int)
    arguments = parser.parse_args()
    trials: dict[str, list[Trial]] = defaultdict(list)
    with Tracker(arguments.bundle, threads=arguments.threads) as tracker:
        for track in (track for path in arguments.datasets for track in find_tracks(path)):
            for start in range(arguments.start, len(track.frames) - LENGTH + 1, arguments.every):
                frames = [read_image(path) for path in track.frames[start : start + LENGTH]]
                for fault in FAULTS:
                    if trial := try_fault(tracker, frames, track.boxes[start:], fault):
                        trials[fault].append(trial)
    rows = [
        {"fault": fault, "trials": str(len(each))} | dict(zip(Trial._fields, map(str, np.sum(each, 0)), strict=True))
        for fault, each in trials.items()
    ]
    print(format_table(rows))


if __name__ == "__main__":
    main()

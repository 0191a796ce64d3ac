"""A tracker beside its peers in one process. They take turns on short runs of the same frames."""

import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from benchmarks.evaluation.scores import success_curve
from footage.targets import Clip
from runtime.boxes import from_xywh, paired_iou
from runtime.resize import shrink
from runtime.scene_change import is_still

TURN = 25  # frames: enough to warm the caches, and few enough that a slow spell of the machine falls on all alike
SETTLING = 0.05  # seconds for the last contender's threads to stop spinning
THUMBNAIL = (160, 90)


@dataclass(frozen=True)
class Standing:
    name: str
    fps: float
    fps_in_motion: float | None  # on the frames that differ from the one before
    auc: float | None  # where the clips are annotated


def _auc(found: Sequence[np.ndarray], truth: np.ndarray) -> float:
    present = ~np.isnan(truth[:, 0])
    return float(np.mean(success_curve(paired_iou(from_xywh(np.array(found, float)), from_xywh(truth))[present])))


def race(contenders: Mapping[str, Any], clips: Sequence[Clip], frames: int, follows_box: bool) -> list[Standing]:
    seconds: dict[str, list[float]] = defaultdict(list)
    aucs: dict[str, list[float]] = defaultdict(list)
    moving = []
    for clip in clips:
        start = clip.starts()[0]
        stream = (frame for frame, _ in islice(clip.source.frames(start), frames))
        turn = list(islice(stream, TURN))
        before, boxes = shrink(turn[0], THUMBNAIL), defaultdict(list)
        for name, contender in contenders.items():
            contender.reset()
            if follows_box:
                boxes[name].append(clip.box_at(start, turn[0]))
                contender.add(turn[0], boxes[name][0])
        turn = turn[follows_box:]
        while turn:
            for thumbnail in (shrink(frame, THUMBNAIL) for frame in turn):
                moving.append(not is_still(before, thumbnail))
                before = thumbnail
            for name, contender in contenders.items():
                time.sleep(SETTLING)
                for frame in turn:
                    started = time.perf_counter()
                    result = contender.update(frame)
                    found, _ = result.xywh, result.masks
                    seconds[name].append(time.perf_counter() - started)
                    boxes[name].extend(found[:follows_box])
            turn = list(islice(stream, TURN))
        for name, found in boxes.items():
            if clip.boxes is not None and len(clip.boxes) >= start + len(found) > 1:
                aucs[name].append(_auc(found, clip.boxes[start : start + len(found)]))
    return [
        Standing(
            name,
            1 / float(np.mean(times)),
            1 / float(np.compress(moving, times).mean()) if any(moving) else None,
            float(np.mean(aucs[name])) if aucs[name] else None,
        )
        for name, times in seconds.items()
    ]

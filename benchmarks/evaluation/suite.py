"""An annotated dataset that fits a bundle: runs trackers over it, and scores them."""

from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from benchmarks.evaluation.box_metrics import score_boxes
from benchmarks.evaluation.mask_metrics import score_masks
from benchmarks.evaluation.outcomes import follow_track, segment_scene
from benchmarks.evaluation.scores import Scores
from footage.datasets import open_dataset
from footage.scenes import Dataset
from footage.shelf import Shelf
from runtime.bundle import ModelSpec
from runtime.errors import InputError


@dataclass(frozen=True)
class Trial:
    """One configuration on the whole dataset."""

    name: str
    scores: Scores
    fps: float
    reused: float
    p99_ms: float

    def speeds(self) -> dict[str, str]:
        return {"frames/s": f"{self.fps:.1f}", "p99 ms": f"{self.p99_ms:.1f}"}

    def row(self) -> dict[str, str]:
        figures = self.scores.figures | {"reused": self.reused}
        return {name: str(value) if isinstance(value, int) else f"{value:.3f}" for name, value in figures.items()}


class Suite:
    def __init__(self, path: Path, spec: ModelSpec) -> None:
        self.data = open_dataset(path, "val")
        if isinstance(self.data, Dataset) == spec.follows_box:
            needed = "OTB's, UAV123's or GOT-10k's" if spec.follows_box else "YouTube-VIS's, COCO's or DAVIS's"
            raise InputError(f"{spec.model} is scored on data in {needed} layout, and {path} is not.")
        for track in [] if isinstance(self.data, Dataset) else self.data:
            _ = replace(track).frames  # a fault in the last sequence is named before the first is run

    def run(self, trackers: Sequence[Any], fps: float | None = None) -> Shelf[list[Any]]:
        """For each sequence, each tracker's outcome. With `fps`, frames come no faster than that."""
        progress = partial(tqdm, disable=None, leave=False)
        if isinstance(self.data, Dataset):
            return Shelf(segment_scene(trackers, scene, fps) for scene in progress(self.data.scenes))
        return Shelf(follow_track(trackers, replace(track), fps) for track in progress(self.data))

    def score(self, name: str, outcomes: Iterable[list[Any]], which: int = 0) -> Trial:
        own = (each[which] for each in outcomes)
        boxes = not isinstance(self.data, Dataset)
        scores = (
            score_masks(own, list(self.data.categories.values()))
            if isinstance(self.data, Dataset)
            else score_boxes(own)
        )
        seconds, reused = array("f"), 0
        for timed in (each[which].timed for each in outcomes):
            seconds.extend(timed.seconds[boxes:])  # a box tracker's first frame is `init`
            reused += timed.reused
        slowest = 1e3 * float(np.percentile(seconds or [0], 99))
        return Trial(name, scores, len(seconds) / max(sum(seconds), 1e-9), reused / max(len(seconds), 1), slowest)

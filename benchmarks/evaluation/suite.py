"""An annotated dataset that fits a bundle: runs trackers over it, and scores them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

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

    def run(self, trackers: Sequence[Any]) -> Shelf[list[Any]]:
        """For each sequence, each tracker's outcome."""
        if isinstance(self.data, Dataset):
            return Shelf(segment_scene(trackers, scene) for scene in tqdm(self.data.scenes, disable=None, leave=False))
        return Shelf(follow_track(trackers, replace(track)) for track in tqdm(self.data, disable=None, leave=False))

    def score(self, name: str, outcomes: Iterable[list[Any]], which: int = 0) -> Trial:
        own = (each[which] for each in outcomes)
        boxes = not isinstance(self.data, Dataset)
        scores = (
            score_masks(own, list(self.data.categories.values()))
            if isinstance(self.data, Dataset)
            else score_boxes(own)
        )
        seconds = frames = reused = 0
        for timed in (each[which].timed for each in outcomes):
            updates = timed.seconds[boxes:]  # a box tracker's first frame is `init`
            seconds, frames, reused = seconds + sum(updates), frames + len(updates), reused + timed.reused
        return Trial(name, scores, frames / max(seconds, 1e-9), reused / max(frames, 1))

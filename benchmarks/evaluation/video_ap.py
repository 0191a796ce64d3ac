"""YouTube-VIS's AP and AR: COCO's own evaluation, with each video as an image and IoU over whole videos."""

import io
from collections.abc import Sequence
from contextlib import redirect_stdout
from typing import Any

import numpy as np
from pycocotools.cocoeval import COCOeval

from benchmarks.evaluation.outcomes import Tube
from footage.scenes import Instance


class VideoEvaluation(COCOeval):
    def __init__(self, classes: Sequence[str]) -> None:
        super().__init__(iouType="segm")
        self._classes = {name.casefold(): number for number, name in enumerate(classes)}
        self._tables: list[np.ndarray] = []
        self._count = 0

    def add(self, truth: Sequence[Instance], found: Sequence[Tube], iou: np.ndarray) -> None:
        """iou: [true, found]. A track of a class that the dataset lacks is left out."""
        video = len(self._tables)
        self._tables.append(iou)
        entries: list[tuple[Any, str, dict[str, Any]]] = [
            (self._gts, each.name, {"row": row, "iscrowd": each.crowd, "ignore": each.crowd})
            for row, each in enumerate(truth)
        ]
        entries += [(self._dts, each.label, {"row": row, "score": each.score}) for row, each in enumerate(found)]
        for side, name, entry in entries:
            if name.casefold() in self._classes:
                self._count += 1
                side[video, self._classes[name.casefold()]].append(entry | {"id": self._count, "area": 1})

    def _prepare(self) -> None:
        """`add` has done it."""

    def computeIoU(self, video: int, category: int) -> Any:
        found = sorted(self._dts[video, category], key=lambda each: -each["score"])[: self.params.maxDets[-1]]
        rows = [[each["row"] for each in side] for side in (self._gts[video, category], found)]
        return self._tables[video][np.ix_(*rows)].T if all(rows) else []

    def figures(self) -> dict[str, float]:
        self.params.imgIds, self.params.catIds = list(range(len(self._tables))), list(self._classes.values())
        with redirect_stdout(io.StringIO()):
            self.evaluate()
            self.accumulate()
            self.summarize()
        places = {"AP": 0, "AP50": 1, "AP75": 2, "AR1": 6, "AR10": 7}
        return {name: float(self.stats[place]) for name, place in places.items()}

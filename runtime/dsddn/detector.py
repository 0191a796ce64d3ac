"""One computed frame: runs the graphs, and turns 100 queries into a few candidates with masks."""

import math
from dataclasses import dataclass

import numpy as np

from runtime.backends.protocol import Backend, Tensor
from runtime.boxes import box_iou, box_nesting, corners
from runtime.bundle import ModelSpec
from runtime.dsddn import planes
from runtime.dsddn.memory import Memory
from runtime.dsddn.planes import Outline
from runtime.errors import BackendError
from runtime.options import Options
from runtime.resize import size_of
from runtime.timing import Stopwatch

SMALLEST_AREA = 4  # canvas pixels
TWIN_BOX_IOU = 0.85
NESTED_BOXES = 0.8
TWIN_MASK_IOU = 0.5
PART_SHARE = 0.7  # a mask that has this much of itself in another of its class is a part of that object
TRACKED_BOX_IOU, LEAVING_BOX_IOU = 0.3, 0.1
SAME_CLASS = 0.3
NEAR_MISS = 0.4  # a score


@dataclass(eq=False)
class Detection:
    score: float
    distribution: np.ndarray  # over classes; sums to 1
    embedding: np.ndarray
    box: np.ndarray  # the query's own, on the canvas
    plane: np.ndarray
    outline: Outline
    may_start_track: bool
    from_group: bool = False  # cut from a mask that covered other objects too

    def overlaps(self, other: "Detection") -> bool:
        """Whether the two look like one object seen twice, or like an object and a part of it."""
        # Masks are trained to compete, so those of two neighbours may overlap. Their boxes tell them apart.
        if box_nesting(self.box, other.box) < NESTED_BOXES:
            return False
        nested = self.outline.overlap(other.outline) > PART_SHARE * min(self.outline.area, other.outline.area)
        is_part = nested and bool(class_affinity(self.distribution, other.distribution) > SAME_CLASS)
        return is_part or self.outline.iou(other.outline) > TWIN_MASK_IOU


def class_affinity(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """The Bhattacharyya coefficient over the last axis: 1 for equal distributions, 0 with no class in common."""
    # Not a matrix product: that wakes BLAS's threads, which then spin on the cores that the next graph needs.
    return np.sqrt(first * second).sum(-1)


class Detector:
    def __init__(self, spec: ModelSpec, backend: Backend, options: Options) -> None:
        self._backend, self._options = backend, options
        self._wanted = np.array(options.wanted(spec.classes))
        self._mask_batch = spec.settings["mask_batch"]
        self.memory = Memory(backend, spec.settings["memory"])
        self.near_misses = np.zeros((0, 4))  # the last frame's canvas boxes that were too weak to start a track

    def detect(self, image: np.ndarray, span: int, tracked: np.ndarray, stopwatch: Stopwatch) -> list[Detection]:
        """`tracked` holds the canvas boxes of the known objects, near which weaker queries are heard."""
        probabilities, boxes, mask_inputs = self._decode(image, span, stopwatch)
        wanted = probabilities[:, :-1] * self._wanted
        scores = np.minimum(wanted.sum(1), 1)
        distributions = wanted / np.maximum(scores, 1e-12)[:, None]
        strong = scores >= math.sqrt(self._options.score_threshold)
        canvas_boxes = corners(boxes) * np.tile(planes.canvas_size(size_of(image)), 2)
        known = box_iou(canvas_boxes, tracked).max(1, initial=0)
        self.near_misses = canvas_boxes[(scores > NEAR_MISS) & ~strong & (known < LEAVING_BOX_IOU)]
        queue = self._shortlist(scores, strong, distributions, canvas_boxes, known)

        found: list[Detection] = []
        distinct = 0
        while queue and distinct < self._options.max_instances:
            chosen, queue = queue[: self._mask_batch], queue[self._mask_batch :]
            batch = np.resize(np.array(chosen, np.int32), self._mask_batch)
            outputs = self._backend.run("masks", mask_inputs | {"chosen": batch})
            logits, windows, embeddings = (self._fetch(outputs, name) for name in ("logits", "windows", "embeddings"))
            for row, query in enumerate(chosen):
                plane = planes.paste(logits[row], windows[row], size_of(image))
                looks = (distributions[query], embeddings[row], canvas_boxes[query], plane, Outline(plane))
                candidate = Detection(float(scores[query]), *looks, may_start_track=strong[query])
                if candidate.outline.area >= SMALLEST_AREA:
                    distinct += not any(map(candidate.overlaps, found))
                    found.append(candidate)
        stopwatch.lap("masks")
        return found

    def _decode(
        self, image: np.ndarray, span: int, stopwatch: Stopwatch
    ) -> tuple[np.ndarray, np.ndarray, dict[str, Tensor]]:
        """Every query's class probabilities and box, and what the mask graph needs."""
        pyramid = self._backend.run("backbone", {"image": image[None]})
        stopwatch.lap("backbone")
        spatial = self._backend.run("spatial", {"tokens": pyramid.pop("tokens")})
        stopwatch.lap("spatial")
        current = {name: spatial[name] for name in ("encoding", "queries", "logits", "boxes")}
        decoded = self._backend.run("temporal", current | self.memory.inputs(spatial, span))
        probabilities, boxes = self._fetch(decoded, "probabilities"), self._fetch(spatial, "boxes")
        self.memory.remember(spatial | {"encoding": decoded.pop("enhanced")})
        stopwatch.lap("temporal")
        decoded.pop("probabilities")
        return probabilities, boxes, pyramid | decoded | {"boxes": spatial["boxes"]}

    def _fetch(self, outputs: dict[str, Tensor], name: str) -> np.ndarray:
        array = self._backend.fetch(outputs[name])
        if not np.isfinite(array).all():
            raise BackendError(f"The network's {name} overflowed on this frame. Use a higher precision.")
        return array

    def _shortlist(
        self, scores: np.ndarray, strong: np.ndarray, distributions: np.ndarray, boxes: np.ndarray, known: np.ndarray
    ) -> list[int]:
        """The queries worth a mask, best first. `known` is each one's best IoU with a tracked box."""
        heard = np.flatnonzero((strong | (known > TRACKED_BOX_IOU)) & (scores >= self._options.score_threshold))
        # In a crowd the scores are all close to 1. Size and continuity then keep the choice from flickering.
        sizes = np.maximum((boxes[:, 2:] - boxes[:, :2]).prod(1), 1)
        rank = scores + 0.02 * np.log(sizes) + 0.03 * known
        shortlist: list[int] = []
        for query in heard[np.argsort(-rank[heard], kind="stable")]:
            same_place = box_iou(boxes[query], boxes[shortlist])[0] > TWIN_BOX_IOU
            if not (same_place & (class_affinity(distributions[query], distributions[shortlist]) > SAME_CLASS)).any():
                shortlist.append(int(query))
        return shortlist

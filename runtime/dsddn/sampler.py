"""The dynamic sampling optimizer: decides whether a frame needs the network and, if not, what its masks are."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce

import cv2
import numpy as np

from runtime import scene_change
from runtime.backends.protocol import Backend
from runtime.dsddn import planes
from runtime.dsddn.colours import ColourCue
from runtime.dsddn.watch import MOVING_CAMERA_RUN, Watch
from runtime.motion import Flow, Motion, Thumbnail, halve
from runtime.options import Options

GATE_THRESHOLD, MAX_REUSE = 0.65, 15
DOUBT = 0.22  # added to the threshold once a run is longer than any that the gate was trained on
CLEAR_PASS = 0.2  # over the threshold. Carried masks do not lose this much in one frame, so the next is not asked about
COPY_ABOVE = 0.95  # the hybrid mode's second threshold
KEY_COLOUR_WEIGHT = 0.5  # the network has seen a key frame, so colours count for less there


@dataclass(frozen=True)
class Verdict:
    reuse: bool
    planes: list[np.ndarray]  # the key frame's objects, as expected in this frame
    cut: bool = False


def score_map(objects: list[np.ndarray], canvas: np.ndarray) -> np.ndarray:
    """S: the probability that each pixel of the small thumbnail is on some object."""
    return planes.PROBABILITY[halve(reduce(np.maximum, objects, np.zeros(canvas.shape[:2], np.uint8)))]


class Sampler:
    """Compares each frame with the key frame, the last computed one, so that slow change cannot slip past."""

    def __init__(self, backend: Backend, options: Options, flow: Flow) -> None:
        self._backend, self._options, self._flow = backend, options, flow
        self._threshold, self._max_reuse = options.gate_limits(GATE_THRESHOLD, MAX_REUSE)
        self._motion: Motion | None = None  # from the key frame
        self._watch = Watch(flow.grid.shape[:2])
        self._planes: list[np.ndarray] = []
        self._reported: list[np.ndarray] = []
        self._cues: list[ColourCue] = []
        self._moved_at: int | None = None
        self._estimate = 0.0  # the gate's for the frame before, if it was asked
        self.run = 0  # frames reused since the key frame

    def set_key(
        self, key: Thumbnail, objects: list[np.ndarray], near_misses: Iterable[np.ndarray] = ()
    ) -> list[np.ndarray]:
        """Takes the network's planes for a computed frame, and returns those to report.

        `near_misses` holds the canvas boxes of what it almost took for objects.
        """
        self._planes, self.run, self._moved_at, self._estimate = planes.compete(objects), 0, None, 0.0
        self._motion = Motion(self._flow, key)
        known = [halve(plane) > planes.EDGE for plane in self._planes]
        self._watch.note_key(key.small, known, (box / 2 for box in near_misses))
        self._cues = [ColourCue(plane, key) for plane in self._planes]
        self._reported = self._refine(self._planes, key, KEY_COLOUR_WEIGHT)
        return self._reported

    def _refine(self, objects: list[np.ndarray], current: Thumbnail, weight: float = 1.0) -> list[np.ndarray]:
        return planes.compete(
            [cue.refine(plane, current, weight) for cue, plane in zip(self._cues, objects, strict=True)]
        )

    def similarity(self, current: Thumbnail) -> float:
        """P_gate with no allowance for motion, which equation 3 reads as the objects' speed."""
        return self._gate(self._motion.key.small, current, self._planes)[0] if self._motion else 0.0

    def judge(self, current: Thumbnail, must_compute: bool) -> Verdict:
        if self._motion is None:
            return Verdict(False, [], cut=True)
        self._watch.tick()
        allowed = self._may_reuse() and not must_compute
        if self._moved_at is None and scene_change.is_still(self._motion.key.small, current.small):
            verdict = Verdict(allowed, self._reported)
        else:
            self._moved_at = self.run if self._moved_at is None else self._moved_at
            verdict = self._judge_motion(self._motion, current, allowed, self.run - self._moved_at)
        self.run += verdict.reuse
        return verdict

    def follow(self, current: Thumbnail) -> Verdict:
        """For a caller that cannot wait for the network: the planes are fit to report, whatever the verdict."""
        verdict = self.judge(current, must_compute=True)
        still = self._moved_at is None and not verdict.cut
        objects = verdict.planes if still or verdict.cut else self._refine(verdict.planes, current)
        reuse, self.run = still and self._may_reuse(), self.run + 1
        return Verdict(reuse, objects, verdict.cut)

    def catch_up(self, motion: Motion, frames: int, current: Thumbnail) -> None:
        """For a key that comes `frames` late. `motion` leads from it to the frame before `current`."""
        self.run = frames
        if not scene_change.is_still(motion.key.small, current.small):
            self._motion, self._moved_at = motion, 0

    def _may_reuse(self) -> bool:
        return self._options.gate and self._threshold < 1 and self.run < self._max_reuse

    def _judge_motion(self, motion: Motion, current: Thumbnail, allowed: bool, run: int) -> Verdict:
        previous = motion.latest
        continuity = scene_change.continuity(motion.advance(current), current.grey)
        if continuity < scene_change.CUT_BELOW:
            return Verdict(False, [], cut=True)
        carried = [motion.carry(plane) for plane in self._planes]
        is_abrupt = continuity < scene_change.SMOOTH_ABOVE or scene_change.is_relit(previous.light, current.light)
        if not allowed or is_abrupt:
            return Verdict(False, carried)
        known = [halve(np.maximum(*pair)) > planes.EDGE for pair in zip(self._planes, carried, strict=True)]
        if self._watch.wants_network(motion, known, run):
            return Verdict(False, carried)
        threshold = self._threshold + DOUBT * (run >= MOVING_CAMERA_RUN)
        if self._options.reuse == "flow":
            fit = self._still_fit(motion, carried, threshold)
            return Verdict(fit, self._refine(carried, current) if fit else carried)
        similarity, offset = self._gate(motion.key.small, current, self._planes) if self._planes else (1.0, np.zeros(0))
        if similarity <= threshold:
            return Verdict(False, carried)
        if self._options.reuse == "copy" or (self._options.reuse == "hybrid" and similarity > COPY_ABOVE):
            return Verdict(True, self._reported)
        return Verdict(True, _add_offset(self._reported, offset))

    def _still_fit(self, motion: Motion, carried: list[np.ndarray], threshold: float) -> bool:
        if self._estimate > threshold + CLEAR_PASS:
            self._estimate = 0.0
            return True
        self._estimate = self._gate(motion.aligned_key(), motion.latest, carried)[0] if carried else 1.0
        return self._estimate > threshold

    def _gate(self, reference: np.ndarray, current: Thumbnail, objects: list[np.ndarray]) -> tuple[float, np.ndarray]:
        inputs = {"reference": reference, "current": current.small, "score_map": score_map(objects, current.canvas)}
        outputs = self._backend.run("gate", {name: array[None] for name, array in inputs.items()})
        return float(self._backend.fetch(outputs["similarity"])[0]), self._backend.fetch(outputs["offset"])[0]


def _add_offset(objects: list[np.ndarray], offset: np.ndarray) -> list[np.ndarray]:
    """S + the offset map. One map serves all objects, so each pixel's gain goes to the nearest."""
    if not objects:
        return objects
    offset = cv2.resize(offset, objects[0].shape[::-1])
    scores = planes.PROBABILITY[np.stack(objects)]
    nearness = np.stack([cv2.blur(score, (25, 25)) for score in scores])
    owns = (nearness == nearness.max(0)) & (nearness > 0.01)
    scores = (scores + np.where(owns, offset, np.minimum(offset, 0))).clip(1e-4, 1 - 1e-4)
    return list(planes.from_logits(np.log(scores / (1 - scores))))

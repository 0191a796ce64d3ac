"""The last frames of a search, through which a thing is traced back to see whether it has only just come out."""

import math
from collections import deque
from dataclasses import replace
from itertools import islice, pairwise

import cv2
import numpy as np

from runtime.box.extent import is_at_edge, is_far
from runtime.box.follower import Follower
from runtime.box.sighting import Look, Sighting
from runtime.box.suspect import Suspect

DEPTH, STEP = 12, 3  # frames: how far back, and from one look of the network to the next
MOST_PIXELS = 1920 * 1080  # of a kept frame, so that all take at most 81 MB
UNCHANGED = 0.9  # a correlation with the thing as it is now
THERE = 0.75  # its own sides: a peak farther off is something else
RETAKEN = 0.5  # of its proof: a look this good corrects the trace


class Past:
    """All the targets of a stream share one."""

    def __init__(self) -> None:
        self._frames: deque[np.ndarray] = deque(maxlen=DEPTH + 1)  # the present one first
        self._shape: tuple[int, ...] = ()

    def note(self, frame: np.ndarray) -> None:
        if frame.shape != self._shape:
            self.forget()
        self._shape, self._zoom = frame.shape, min(1.0, math.sqrt(MOST_PIXELS / math.prod(frame.shape[:2])))
        # This copies at a zoom of 1 too, and the camera may write into its buffer again.
        self._frames.appendleft(cv2.resize(frame, None, fx=self._zoom, fy=self._zoom))

    def forget(self) -> None:
        self._frames.clear()

    def proof_before(self, now: Sighting, size: np.ndarray, look: Look, depth: int, may_enter: bool) -> float | None:
        """The proof that a thing had in the last `depth` frames, at its lowest. None if they do not tell.

        It is infinite for a thing that has not changed, or that came in by the frame's edge where the target cannot.
        `size` is the target's.
        """
        if min(depth, len(self._frames) - 1) < 2 * STEP:
            return None
        present, *earlier = islice(self._frames, depth + 1)
        zoom, frame_size = self._zoom, np.array(present.shape[1::-1])
        now = replace(now, centre=zoom * now.centre, size=zoom * now.size, sought_size=zoom * now.sought_size)
        thing, proofs = Suspect(present, now, zoom * size, 0, stranger=False), []
        patch, changed = Follower(present, thing.centre, thing.size), False
        for age, frame in enumerate(earlier, 1):
            thing.follow(frame)
            if is_at_edge(thing.centre, thing.size, frame_size):
                break
            changed = changed or patch.find(frame, thing.centre)[1] < UNCHANGED
            if age % STEP == 0:
                proofs.append(_proof_in(frame, thing, look) if changed else math.inf)
        # One look can miss what is there, so it takes two in a row.
        return min(map(max, pairwise(proofs)), default=None if may_enter else math.inf)


def _proof_in(frame: np.ndarray, thing: Suspect, look: Look) -> float:
    seen = look(thing.centre, thing.size, frame=frame)
    if seen is None or is_far(seen.centre, thing.centre, thing.size, THERE):
        return 0.0
    if (proof := thing.weigh(seen)) > RETAKEN * thing.proof:
        thing.take(frame, seen, 0)
    return proof

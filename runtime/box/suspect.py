"""A thing that resembles a lost target, followed from frame to frame."""

import math
from collections import deque
from typing import NamedTuple

import numpy as np

from runtime.box.extent import bounded, is_far
from runtime.box.follower import Follower
from runtime.box.matcher import CERTAIN
from runtime.box.sighting import Sighting

SAME_PATCH = 0.5  # the correlation at which the host can follow it
SAME_PLACE = 1.0  # its own sides; twice this where the host could not
RECENT = 4  # looks
UNMISTAKABLE = 1.22  # the box head's mean confidence
# Proof falls by these powers of a change in size. Some small part of the scenery always fits, and few large ones do.
SHRUNK, ENLARGED = 0.6, 0.2
SAME_SIZE = 0.05  # of the logarithm
EMERGED = 2.5  # times its proof: a target that is back has just come out, and few other things have
PULL = 0.15  # of the way up to the target's size, with each look. A box can settle on a part of the thing


def size_fit(sighting: Sighting, size: np.ndarray) -> float:
    change = float(np.log(np.stack([sighting.size, sighting.sought_size]) / size).mean())
    return math.exp(SHRUNK * min(0.0, change + SAME_SIZE) - ENLARGED * max(0.0, change))


class Marks(NamedTuple):
    """Of proof, from tracing a thing back. With more than both, it has just come out."""

    grown: float  # with no more than this, it was there before
    enough: float


class Suspect:
    centre: np.ndarray
    size: np.ndarray
    _follower: Follower

    def __init__(
        self, frame: np.ndarray, sighting: Sighting, target_size: np.ndarray, now: int, stranger: bool
    ) -> None:
        """A `stranger` was first seen where the target cannot have got to. `now` counts lost frames."""
        self._target_size, self.born, self.stranger = target_size, now, stranger
        self.first_place = sighting.centre
        self._proofs: deque[float] = deque(maxlen=RECENT)
        self._confidences: deque[float] = deque(maxlen=RECENT)
        self._velocity, self._followed, self.looks = np.zeros(2), True, 0
        self.marks: Marks | None = None  # if its past is known
        self.refused = 0.0  # its best proof since it was passed over
        self.take(frame, sighting, now)

    @property
    def proof(self) -> float:
        return sum(self._proofs) / len(self._proofs)

    @property
    def confidence(self) -> float:
        return sum(self._confidences) / len(self._confidences)

    @property
    def has_emerged(self) -> bool:
        return self.marks is not None and self.proof > max(self.marks) and not self.refused

    @property
    def is_bystander(self) -> bool:
        return self.marks is not None and (self.proof <= self.marks.grown or self.refused > 0)

    @property
    def standing(self) -> float:
        return self.proof * (EMERGED if self.has_emerged else 1)

    @property
    def is_unmistakable(self) -> bool:
        return self.confidence > UNMISTAKABLE

    def weigh(self, sighting: Sighting) -> float:
        certainty = min(1.05, max(1.0, sighting.confidence) / CERTAIN)
        return sighting.proof * size_fit(sighting, self._target_size) * certainty**2

    def follow(self, frame: np.ndarray) -> None:
        place, likeness = self._follower.find(frame, self.centre + self._velocity)
        self._followed = likeness > SAME_PATCH
        if self._followed:
            self._velocity, self.centre = (self._velocity + place - self.centre) / 2, place
            self._follower = Follower(frame, place, self.size)

    def is_at(self, place: np.ndarray) -> bool:
        size = np.maximum(self.size, self.sighting.size)
        return not is_far(place, self.centre, size, SAME_PLACE * (1 if self._followed else 2))

    def take(self, frame: np.ndarray, sighting: Sighting, now: int) -> None:
        size = sighting.size
        if size.prod() <= self._target_size.prod():
            size = sighting.next_size * (self._target_size / sighting.next_size) ** PULL
        self.centre, self.size = bounded(sighting.centre, size, np.array(frame.shape[1::-1], float))
        self.sighting, self.checked, self.looks, self.misses = sighting, now, self.looks + 1, 0
        self._follower = Follower(frame, self.centre, self.size)
        self._proofs.append(self.weigh(sighting))
        self._confidences.append(sighting.confidence)

    def miss(self, now: int) -> None:
        self.checked, self.looks, self.misses = now, 0, self.misses + 1

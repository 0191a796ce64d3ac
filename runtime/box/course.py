"""A target's place and size, and how they have been changing."""

import numpy as np

from runtime.box.extent import bounded

MOMENTUM = 0.4
HEADING_RATE = 0.2  # with each frame
SETTLING = 0.07  # with each measured size


class Course:
    def __init__(self, centre: np.ndarray, size: np.ndarray, frame_size: np.ndarray) -> None:
        self._last_seen = centre, size, frame_size
        self._start(centre, size, frame_size)

    def _start(self, centre: np.ndarray, size: np.ndarray, frame_size: np.ndarray) -> None:
        self.centre, self.size, self.frame_size = centre, size, frame_size
        self.settled_size = size  # the last sizes before a loss are often those of the part that was still in view
        self.stop()

    def stop(self) -> None:
        self._velocity = np.zeros(2)  # for the next frame
        self.heading = np.zeros(2)  # a steadier one, for the next several

    def expected(self) -> np.ndarray:
        return self.centre + self._velocity

    def move(self, centre: np.ndarray) -> None:
        step = bounded(centre, self.size, self.frame_size)[0] - self.centre
        self._velocity = MOMENTUM * (self._velocity + step)
        self.heading = self.heading + HEADING_RATE * (step - self.heading)
        self.centre = self.centre + step
        self._last_seen = self.centre, self.size, self.frame_size

    def measure(self, centre: np.ndarray, size: np.ndarray) -> None:
        self.size = bounded(centre, size, self.frame_size)[1]
        self.settled_size = self.settled_size * (self.size / self.settled_size) ** SETTLING
        self.move(centre)

    def reframe(self, frame_size: np.ndarray) -> None:
        """From the last frame that the target was seen in, so that one frame of a freak size cannot spoil its box."""
        centre, size, seen_in = self._last_seen
        ratio = frame_size / seen_in
        self._start(*bounded(centre * ratio, size * ratio, frame_size), frame_size)

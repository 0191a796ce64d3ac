"""What a target asks of its model's network."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from runtime.backends.protocol import Backend, Tensor
from runtime.box.crops import Window
from runtime.box.trust import Thresholds
from runtime.bundle import ModelSpec
from runtime.options import Options

BOX_LEVELS = ("fine", "middle", "coarse")  # the maps that a box head reads; one with two takes the last two
CONFIDENT = 0.7  # a box head gives a right box at least this
OUTGROWN = 0.5  # of that
CERTAIN = 1.2  # likewise: a target that looks as it did gets more, and most look-alikes less
USABLE_CROP = 0.75  # of a crop's side: a target nearer its edge is seen too poorly


@dataclass(frozen=True)
class Response:
    scores: np.ndarray  # [rows, columns], near 1 on the target
    stride: int  # crop pixels between two scores; the middle one is at the crop's centre
    growth: float = 1.0  # of the target's size, where the model itself measures it


class Matcher:
    """One target's share of a network. It is used again for later targets, as a backend never frees its rings."""

    thresholds: Thresholds
    gate_threshold: float

    def __init__(self, spec: ModelSpec, backend: Backend, options: Options) -> None:
        self._backend, self._settings, self._options = backend, spec.settings, options
        self._span = USABLE_CROP * spec.settings["width"]  # crop pixels
        self._rings: dict[str, Tensor] = {}
        self._maps: dict[str, Tensor] = {}  # of the last crop

    def window(self, centre: np.ndarray, size: np.ndarray) -> Window:
        return Window(centre, self._settings["target"] / float(np.sqrt(size[0] * size[1])), self._settings["width"])

    def span(self, size: np.ndarray) -> float:
        """The side, in frame pixels, of the square in which one look finds a target of this size."""
        return self._span / self.window(np.zeros(2), size).zoom

    def start(self, frame: np.ndarray, centre: np.ndarray, size: np.ndarray) -> None:
        raise NotImplementedError

    def look(self, image: np.ndarray) -> Response:
        raise NotImplementedError

    def learn(self, box: np.ndarray, urgent: bool) -> None:
        """Takes in the last crop, in which the target has this box. A model with a fixed template does nothing."""

    def refine(self, box: np.ndarray) -> tuple[np.ndarray, float]:
        """A better box in the last crop, and a confidence in it, which is 1 or more for a right one.

        The first frame's box is the only true one, so a later look is consulted only if the target has outgrown that.
        """
        if not self._settings["box_levels"]:
            return box, CERTAIN
        best = self._refine(box, "first")
        return max(best, self._refine(box, "later"), key=lambda each: each[1]) if best[1] < OUTGROWN else best

    def note_looks(self, box: np.ndarray) -> None:
        """Takes the last crop as the target's later look."""
        self._describe(box, ["later"])

    def _refine(self, box: np.ndarray, looks: str) -> tuple[np.ndarray, float]:
        refined = self._backend.run("refine", self._box_inputs(box) | {"target": self._rings[looks]})
        confidence = float(self._backend.fetch(refined["confidence"])[0])
        return self._backend.fetch(refined["refined"]), confidence / CONFIDENT

    def _see(self, image: np.ndarray) -> None:
        self._maps = self._backend.run("backbone", {"image": image})

    def _describe(self, box: np.ndarray, kept_as: Sequence[str] = ("first", "later")) -> None:
        if self._settings["box_levels"]:
            described = self._backend.run("describe", self._box_inputs(box))["target"]
            for looks in kept_as:
                self._keep(looks, described)

    def _box_inputs(self, box: np.ndarray) -> dict[str, Tensor]:
        names = BOX_LEVELS[-self._settings["box_levels"] :]
        return {name: self._maps[name] for name in names} | {"box": box}

    def _keep(self, name: str, tensor: Tensor, slot: int = 0, slots: int = 1) -> None:
        if name not in self._rings:
            self._rings[name] = self._backend.ring(tensor, slots)
        self._backend.store(self._rings[name], slot, tensor)

"""TrSiam, which keeps its first filter, and TrDiMP, which goes on fitting it. Both renew the transformer's memory."""

import numpy as np

from runtime.backends.protocol import Tensor
from runtime.box.matcher import Matcher, Response
from runtime.box.trust import Thresholds
from runtime.box.views import first_views

STRIDE, TAPS = 16, 16
# Intervals count the frames that the network saw and was sure of.
MEMORY_INTERVAL, FIT_INTERVAL = 5, 2
FIRST_PEAK = 0.7
FIRST_STEPS, LATER_STEPS = 10, 1
LEARNING_RATE = 0.014  # a new sample's share; twice this beside a distractor, or as the target changes
FIRST_FRAME_SHARE = 0.25  # the least


def _centre(box: np.ndarray) -> np.ndarray:
    return box[:2] + box[2:] / 2


class TrSiamMatcher(Matcher):
    thresholds = Thresholds(
        keep=0.22, keep_share=0.5, regain=0.28, regain_share=0.52, possible_share=0.3, usual=0.45, window=0.5
    )
    gate_threshold = 0.87  # a filter that is never fitted again recovers less well from a box that has slid

    def start(self, frame: np.ndarray, centre: np.ndarray, size: np.ndarray) -> None:
        views = list(first_views(frame, self.window(centre, size), size, self._settings["views"]))
        self._learned, self._memory_centres = 0, np.zeros((self._settings["memory"], 2), np.float32)
        for slot in range(self._settings["memory"]):
            image, box = views[slot % len(views)]
            self._see(image)
            self._remember(slot, box)
            if slot == 0:
                self._describe(box)
        self._encode()
        self._filter = np.zeros((self._settings["channels"], TAPS), np.float32)
        guesses = []
        for slot, (image, box) in enumerate(views):
            self.look(image)
            self._sample(slot, box)
            guess = self._backend.run("initialise", {"decoded": self._decoded, "box": box})
            guesses.append(self._backend.fetch(guess["filter"]))
        self._filter = np.mean(guesses, 0)
        # The guess is not scaled to its target, and a thin or faint one would be lost from the start.
        self._filter *= max(1.0, FIRST_PEAK / max(float(self.look(views[0][0]).scores.max()), FIRST_PEAK / 4))

    def look(self, image: np.ndarray) -> Response:
        self._see(image)
        memory = {name: self._rings[name] for name in ("keys", "values")}
        found = self._backend.run("locate", memory | {"features": self._maps["features"], "weights": self._filter})
        self._decoded: Tensor = found["decoded"]
        return Response(self._backend.fetch(found["scores"]), STRIDE)

    def learn(self, box: np.ndarray, urgent: bool) -> None:
        self._learned += 1
        if self._learned % MEMORY_INTERVAL == 0:
            # Slot 0 keeps the first frame for good, so that the memory cannot drift away whole.
            self._remember(1 + self._learned // MEMORY_INTERVAL % (self._settings["memory"] - 1), box)
            self._encode()

    def _remember(self, slot: int, box: np.ndarray) -> None:
        self._keep("templates", self._maps["features"], slot, self._settings["memory"])
        self._memory_centres[slot] = _centre(box)

    def _encode(self) -> None:
        memory = self._backend.run("encode", {"templates": self._rings["templates"], "centres": self._memory_centres})
        for name in ("keys", "values"):
            self._keep(name, memory[name])

    def _sample(self, slot: int, box: np.ndarray) -> None:
        """Stores the last crop for fitting, which TrSiam never does."""


class TrDiMPMatcher(TrSiamMatcher):
    thresholds = Thresholds(
        keep=0.25, keep_share=0.5, regain=0.3, regain_share=0.6, possible_share=0.3, usual=0.5, window=0.5
    )
    gate_threshold = 0.8

    def start(self, frame: np.ndarray, centre: np.ndarray, size: np.ndarray) -> None:
        views, slots = self._settings["views"], self._settings["samples"]
        self._sample_centres, self._importance = np.zeros((slots, 2), np.float32), np.zeros(slots, np.float32)
        self._importance[:views] = 1 / views
        super().start(frame, centre, size)
        self._fit(FIRST_STEPS)

    def learn(self, box: np.ndarray, urgent: bool) -> None:
        super().learn(box, urgent)
        first, later = np.split(self._importance, [self._settings["views"]])
        slot, rate = int(later.argmin()), LEARNING_RATE * (1 + urgent)
        self._sample(len(first) + slot, box)
        later[slot] = 0
        self._importance *= (1 - rate) / self._importance.sum()
        later[slot] = rate
        if first.sum() < FIRST_FRAME_SHARE:
            first *= FIRST_FRAME_SHARE / first.sum()
            later *= (1 - FIRST_FRAME_SHARE) / later.sum()
        if urgent or self._learned % FIT_INTERVAL == 0:
            self._fit(LATER_STEPS)

    def _sample(self, slot: int, box: np.ndarray) -> None:
        self._keep("samples", self._decoded, slot, self._settings["samples"])
        self._sample_centres[slot] = _centre(box)

    def _fit(self, steps: int) -> None:
        inputs = {"samples": self._rings["samples"], "centres": self._sample_centres, "importance": self._importance}
        for _ in range(steps):
            self._filter = self._backend.fetch(
                self._backend.run("optimise", inputs | {"weights": self._filter})["filter"]
            )

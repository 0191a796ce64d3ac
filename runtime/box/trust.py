"""How much evidence is enough. Scores differ from scene to scene, so each target is also held to its own usual."""

from typing import NamedTuple

USUAL_RATE = 0.1
FADING = 0.995  # with each lost frame, as the target's looks move on unseen
# Shares of the usual evidence.
KEEP, SURE, PLAIN = 0.5, 0.75, 0.9
LENIENCE = 0.75  # times the least evidence, for a target whose picture is unbroken
FAR = 1.3  # times the least evidence, for a candidate away from where the target was lost
CONFIRMATIONS = 3  # frames in a row that a candidate must pass, unless it is plainly the target


class Thresholds(NamedTuple):
    """One model's own."""

    keep: float  # a tracked target is always lost below this evidence
    regain: float  # a lost one is never found below this
    regain_share: float  # nor below this share of the usual. A fixed template fits ever less, so it asks for less
    usual: float  # before any is seen
    window: float  # how strongly a peak far from the expected place is discounted


class Trust:
    def __init__(self, thresholds: Thresholds) -> None:
        self._thresholds, self._usual, self._passes = thresholds, thresholds.usual, 0

    def keeps(self, evidence: float, unbroken: bool) -> bool:
        """`unbroken` says that the picture still resembles the last: the target has changed, and not been covered."""
        return evidence > max(self._thresholds.keep, KEEP * self._usual) * (LENIENCE if unbroken else 1)

    def is_sure(self, evidence: float) -> bool:
        return evidence > SURE * self._usual

    def note(self, evidence: float) -> None:
        """Of a frame in which the target was accepted."""
        self._usual, self._passes = self._usual + USUAL_RATE * (evidence - self._usual), 0

    def note_absence(self) -> None:
        self._usual, self._passes = self._usual * FADING, 0

    def passes(self, evidence: float, far: bool) -> bool:
        return evidence > max(
            self._thresholds.regain * (FAR if far else 1), self._thresholds.regain_share * self._usual
        )

    def confirms(self, evidence: float, far: bool) -> bool:
        """Takes a candidate that passes, and tells whether the target is found."""
        self._passes += 1
        return self._passes >= (1 if evidence > PLAIN * self._usual and not far else CONFIRMATIONS)

    @property
    def has_lead(self) -> bool:
        """Whether the last candidate passed, and waits to be confirmed."""
        return self._passes > 0

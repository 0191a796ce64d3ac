"""How much evidence is enough. Scores differ from scene to scene, so each target is also held to its own usual."""

from typing import NamedTuple

USUAL_RATE = 0.1
FALLING_RATE = 0.02  # of the usual at its best, which the poor frames just before a loss must not drag down
# Shares of the usual evidence.
SURE, PLAIN = 0.75, 0.85
LENIENCE = 0.6  # times the least evidence, for a target whose picture is unbroken
DIP = 0.6  # of the usual evidence at its best
SHAKEN, CONFIDENCE_RATE = 0.2, 0.05  # of the box head's confidence: a fall below the usual, and how that follows it
FAR = 1.3  # times the least evidence, for a candidate away from where the target was lost


class Thresholds(NamedTuple):
    """One model's own."""

    keep: float  # a tracked target is lost below this evidence
    keep_share: float  # or below this share of the usual
    regain: float  # a lost one is found below this only if nothing else in view resembles it
    regain_share: float  # and likewise below this share of the usual. A fixed template fits ever less, so it asks less
    possible_share: float  # what has less proof than this share of the usual is never the target
    usual: float  # before any is seen
    window: float  # how strongly a peak far from the expected place is discounted


class Trust:
    def __init__(self, thresholds: Thresholds) -> None:
        self._thresholds = thresholds
        self._usual = self._best_usual = thresholds.usual
        self.usual_confidence = 0.0

    def note(self, evidence: float, confidence: float) -> None:
        """Of a frame in which the target was accepted."""
        rate = CONFIDENCE_RATE if self.usual_confidence else 1  # the first frame sets it
        self.usual_confidence += rate * (confidence - self.usual_confidence)
        self._usual += USUAL_RATE * (evidence - self._usual)
        self._best_usual = max(self._usual, self._best_usual + FALLING_RATE * (evidence - self._best_usual))

    def is_possible(self, evidence: float) -> bool:
        return evidence > self._thresholds.possible_share * max(self._usual, self._thresholds.usual)

    def hints(self, evidence: float) -> bool:
        """Whether it says where to look next."""
        return evidence > self._thresholds.keep

    def keeps(self, evidence: float, unbroken: bool) -> bool:
        """`unbroken` says that the picture still resembles the last: the target has changed, and not been covered."""
        least = max(self._thresholds.keep, self._thresholds.keep_share * self._usual)
        return evidence > least * (LENIENCE if unbroken else 1)

    def pass_mark(self, far: bool) -> float:
        return max(self._thresholds.regain * (FAR if far else 1), self._thresholds.regain_share * self._usual)

    def passes(self, evidence: float, far: bool) -> bool:
        return evidence > self.pass_mark(far)

    def dips(self, evidence: float, confidence: float) -> bool:
        return evidence < self.share(DIP) and confidence < self.usual_confidence - SHAKEN

    def is_sure(self, evidence: float) -> bool:
        return evidence > SURE * self._usual

    def is_plain(self, evidence: float) -> bool:
        return evidence > self.share(PLAIN)

    def share(self, share: float) -> float:
        """Of the usual evidence at its best."""
        return share * self._best_usual

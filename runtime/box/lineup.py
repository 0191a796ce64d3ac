"""The things in view that resemble a lost target. No score tells one runner from the next, but their paths do."""

import math
from collections.abc import Callable

import numpy as np

from runtime.box.extent import is_far
from runtime.box.reach import Reach
from runtime.box.sighting import Look, Sighting
from runtime.box.suspect import Marks, Suspect
from runtime.box.trust import Trust

MOST_SUSPECTS, MOST_LEADS = 8, 2
PATIENCE = 2  # looks in a row that miss a suspect
APART = 0.6  # of a suspect's side: anything nearer is the suspect itself
ON_TRIAL = 15  # frames. What stays in view for longer, and is not taken, is passed over
RISEN = 1.4  # times a suspect's proof: something else has come into its place
FADING = 0.998  # of the bar, with each frame: what has long since left says little
HOPEFUL = 0.85  # of the bar
PROMISING = 0.6  # of the proof that would show a suspect to have just come out


class Lineup:
    def __init__(self, trust: Trust, target_size: np.ndarray, reach: Reach) -> None:
        self._trust, self._size, self._reach = trust, target_size, reach
        self.suspects: list[Suspect] = []
        self.bar = 0.0  # the best proof of anything that was passed over
        self._now = 0

    def follow(self, frame: np.ndarray, now: int, trace: Callable[[Sighting], Marks | None]) -> None:
        """`now` counts lost frames. `trace` is asked about each newcomer in this one."""
        self._frame, self._now, self._trace, self.bar = frame, now, trace, FADING * self.bar
        for each in self.suspects:
            each.follow(frame)

    def places(self, but: Suspect | None = None) -> list[np.ndarray]:
        return [each.centre for each in self.suspects if each is not but]

    def leads(self) -> list[Suspect]:
        """Those that may yet be taken, best first."""
        return sorted(filter(self._is_hopeful, self.suspects), key=lambda each: -each.standing)[:MOST_LEADS]

    def is_new(self, sighting: Sighting) -> bool:
        return all(is_far(sighting.centre, each.centre, each.size, APART) for each in self.suspects)

    def admit(self, sighting: Sighting) -> None:
        if not self.is_new(sighting):
            return
        if not self._trust.is_possible(sighting.proof):
            self.bar = max(self.bar, sighting.proof)
            return
        suspect = Suspect(self._frame, sighting, self._size, self._now, not self._reach.allows(self._frame, sighting))
        self._judge(suspect)
        if not suspect.refused:
            suspect.marks = self._trace(sighting)
        self.suspects = sorted([*self.suspects, suspect], key=lambda each: -each.standing)[:MOST_SUSPECTS]

    def check(self, look: Look, others: int) -> None:
        """The network looks at the leads, and at so many others: a patch alone slides off what it follows."""
        leads = self.leads()
        waiting = sorted((each for each in self.suspects if each not in leads), key=lambda each: each.checked)
        for each in leads + waiting[:others]:
            seen = look(each.centre, each.size, ignored=self.places(but=each))
            if not (seen and each.is_at(seen.centre) and self._trust.is_possible(seen.proof)):
                each.miss(self._now)
            elif each.refused and each.weigh(seen) > max(RISEN * each.refused, self.bar):
                self.suspects.remove(each)
                self.admit(seen)
            else:
                each.take(self._frame, seen, self._now)
                self._judge(each)
        self.suspects = [each for each in self.suspects if each.misses < PATIENCE]

    def pass_over(self, suspect: Suspect) -> None:
        suspect.refused = max(suspect.refused, suspect.proof)
        self.bar = max(self.bar, suspect.proof)

    def _judge(self, suspect: Suspect) -> None:
        if suspect.stranger or self._now - suspect.born > ON_TRIAL:
            self.pass_over(suspect)

    def _is_hopeful(self, suspect: Suspect) -> bool:
        # Frames can be dropped without a word, and then the target itself jumps.
        if suspect.stranger and not suspect.is_unmistakable:
            return False
        best = max(suspect.proof, suspect.sighting.proof)
        mark = min(HOPEFUL * self.bar, PROMISING * max(suspect.marks or [math.inf]))
        return self._trust.is_plain(best) or (not suspect.refused and best > mark)

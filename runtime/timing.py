"""Where a frame's time went."""

from threading import Lock
from time import perf_counter


class Stopwatch:
    def __init__(self) -> None:
        self.milliseconds: dict[str, float] = {}
        self._last, self._lock = perf_counter(), Lock()

    def lap(self, stage: str) -> None:
        """Charges the time since the last lap, in whichever thread that was, to `stage`."""
        with self._lock:
            now = perf_counter()
            self.milliseconds[stage] = self.milliseconds.get(stage, 0.0) + 1e3 * (now - self._last)
            self._last = now

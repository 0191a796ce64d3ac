"""The thread in which a steady tracker's network runs."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Generic, TypeVar

Outcome = TypeVar("Outcome")


class Worker(Generic[Outcome]):
    """It has one job at a time, and is busy until that job's outcome has been taken."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1, "edgetrack-network")
        self._job: Future[Outcome] | None = None

    @property
    def busy(self) -> bool:
        return self._job is not None

    def start(self, job: Callable[[], Outcome]) -> None:
        self._job = self._thread.submit(job)

    def take(self) -> Outcome | None:
        """The outcome, if there is one by now. A job's error is raised here."""
        if self._job is None or not self._job.done():
            return None
        job, self._job = self._job, None
        return job.result()

    def finish(self) -> None:
        wait([self._job] if self._job else [])

    def abandon(self) -> None:
        self.finish()
        self._job = None

    def close(self) -> None:
        self._thread.shutdown()

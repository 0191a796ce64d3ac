"""A CPU backend that works on several targets side by side. Their small graphs gain little from more threads each."""

import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait

import numpy as np

from runtime.backends.protocol import Backend, HostTensors, Item, Outcome
from runtime.hardware import usable_cores

MOST_LANES = 4  # beyond this they mostly wait for the interpreter's lock


class Lanes(HostTensors):
    """Each lane is a thread with a copy of the graphs. Rings are arrays, so all can read them.

    A copy can take a second to open, in which a live target would be gone. So that is done in the background, on first
    need, and work goes one by one until two are ready.
    """

    def __init__(self, open_graphs: Callable[[int | None], Backend], threads: int | None) -> None:
        self._open, self._cores = open_graphs, threads or usable_cores()
        self._count = min(self._cores, MOST_LANES)
        self._whole, self._own = open_graphs(threads), threading.local()
        self._lanes: list[Future[Backend]] = []
        self._opener = ThreadPoolExecutor(1, "edgetrack-opener")
        self._threads = ThreadPoolExecutor(max(1, self._count - 1), "edgetrack-lane")

    def run(self, graph: str, inputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        return getattr(self._own, "lane", self._whole).run(graph, inputs)

    def fetch(self, tensor: np.ndarray) -> np.ndarray:
        return self._whole.fetch(tensor)

    def _ready(self, wanted: int) -> list[Backend]:
        while wanted > 1 and len(self._lanes) < wanted:
            self._lanes.append(self._opener.submit(self._open, self._cores // self._count))
        return [lane.result() for lane in self._lanes[:wanted] if lane.done()]

    def each(self, work: Callable[[Item], Outcome], items: Sequence[Item]) -> list[Outcome]:
        if len(lanes := self._ready(min(len(items), self._count))) < 2:
            return super().each(work, items)
        waiting, outcomes = iter(list(enumerate(items))), {}

        def drain(lane: Backend) -> None:
            self._own.lane = lane
            try:
                for index, item in waiting:
                    outcomes[index] = work(item)
            finally:
                del self._own.lane

        others = [self._threads.submit(drain, lane) for lane in lanes[1:]]
        try:
            drain(lanes[0])
        finally:
            wait(others)
        for other in others:
            other.result()
        return [outcomes[index] for index in range(len(items))]

    def close(self) -> None:
        self._threads.shutdown()
        self._opener.shutdown(cancel_futures=True)
        opened = [lane.result() for lane in self._lanes if not (lane.cancelled() or lane.exception())]
        for backend in (self._whole, *opened):
            backend.close()

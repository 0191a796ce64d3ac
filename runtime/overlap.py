"""Reading and writing in threads of their own, so that neither holds up the tracking."""

from collections import deque
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing, contextmanager
from typing import Any, TypeVar

DEPTH = 4  # frames in flight, which bounds their memory
Item = TypeVar("Item")


def read_ahead(items: Generator[Item, None, None]) -> Generator[Item, None, None]:
    with closing(items), ThreadPoolExecutor(1, "edgetrack-read") as reader:
        coming = deque(reader.submit(next, items, None) for _ in range(DEPTH))
        while (item := coming.popleft().result()) is not None:
            coming.append(reader.submit(next, items, None))
            yield item


@contextmanager
def write_behind(write: Callable[..., None]) -> Iterator[Callable[..., None]]:
    """Yields a stand-in for `write`. Signals land in the main thread, so none can cut a write in two."""
    waiting: deque[Future[None]] = deque()

    def after(previous: Future[None] | None, *arguments: Any) -> None:
        if previous:
            previous.result()  # nothing is written after a failure, which would leave a gap
        write(*arguments)

    def submit(*arguments: Any) -> None:
        waiting.append(writer.submit(after, waiting[-1] if waiting else None, *arguments))
        if len(waiting) > DEPTH:
            waiting.popleft().result()

    with ThreadPoolExecutor(1, "edgetrack-write") as writer:
        yield submit
    if waiting:
        waiting[-1].result()

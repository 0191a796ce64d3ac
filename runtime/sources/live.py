"""A live source that is read without pause, so that a slow consumer always gets the newest frame."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import closing

import numpy as np

from runtime.errors import StreamError, hide_passwords
from runtime.sources.feeds import TIMEOUT, Feed
from runtime.sources.protocol import DEFAULT_FPS, Frames

logger = logging.getLogger("edgetrack")
PATIENCE = 60.0  # seconds
FIRST_DELAY, LONGEST_DELAY = 0.25, 4.0  # seconds between attempts to reconnect
STALL = 4  # frame intervals
LONGEST_BACKLOG = 1.0  # seconds spent skipping one


class LiveSource:
    """Connects at once, and gives up on a broken connection after `patience` seconds.

    `dropped` counts the frames that a newer one replaced, and `reconnections` the times that the source came back.
    """

    def __init__(self, name: str, connect: Callable[[], Feed], patience: float = PATIENCE) -> None:
        self.name, self.fps = hide_passwords(name), DEFAULT_FPS
        self.length: int | None = None
        self.dropped = self.reconnections = 0
        self._connect, self._patience = connect, patience
        self._news, self._closed = threading.Condition(), threading.Event()
        self._newest: tuple[Callable[[], np.ndarray], float] | None = None
        self._last_arrival: float | None = None
        self._error: Exception | None = None
        self._reader = threading.Thread(target=self._read, name="edgetrack-source", daemon=True)
        self._reader.start()
        try:
            with self._news:
                self._await_frame()
        except BaseException:
            self.close()
            raise

    def frames(self, start: int = 0) -> Frames:
        """Timestamps are `time.monotonic()` on arrival. It ends only when the source is closed."""
        while True:
            with self._news:
                self._await_frame()
                newest, self._newest = self._newest, None
            if newest is None or self._closed.is_set():
                return
            yield newest[0](), newest[1]

    def close(self) -> None:
        with self._news:
            self._closed.set()
            self._news.notify_all()
        self._reader.join(TIMEOUT + 1)

    def __enter__(self) -> "LiveSource":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _await_frame(self) -> None:
        self._news.wait_for(lambda: self._newest or self._error or self._closed.is_set())
        if self._error and not self._newest:
            raise self._error

    def _read(self) -> None:
        try:
            self._stay_connected()
        except Exception as error:  # it is raised again in the consumer's thread
            with self._news:
                self._error = error
                self._news.notify_all()

    def _stay_connected(self) -> None:
        delay = FIRST_DELAY
        while not self._closed.is_set():
            started = time.monotonic()
            try:
                with closing(self._connect()) as feed:
                    self._relay(feed)
            except StreamError as error:
                if self._last_arrival is None:
                    raise StreamError(f"Cannot open {self.name}: {error}. Check its address and connection.") from None
                if (silence := time.monotonic() - self._last_arrival) >= self._patience:
                    raise StreamError(
                        f"{self.name} stopped {silence:.0f} s ago and has not come back: {error}. Check its connection."
                    ) from None
                delay = FIRST_DELAY if self._last_arrival > started else min(2 * delay, LONGEST_DELAY)
                logger.warning("%s is broken: %s. Trying again in %g s.", self.name, error, delay)
                self._closed.wait(min(delay, self._patience - silence))

    def _relay(self, feed: Feed) -> None:
        backlog_until = 0.0
        for number, (fps, pixels) in enumerate(feed):
            if self._closed.is_set():
                return
            now = time.monotonic()
            if number == 0 and self._last_arrival is not None:
                self.reconnections += 1
                logger.warning("%s is back.", self.name)
            waited = 0 if self._last_arrival is None else (now - self._last_arrival) * fps
            self.fps, self._last_arrival = fps, now
            # After a stall the network delivers old frames in a rush. The present is reached when one is waited for.
            if waited > STALL and not backlog_until:
                backlog_until = now + LONGEST_BACKLOG
            elif waited > 0.5 or now > backlog_until:
                backlog_until = 0.0
            with self._news:
                self.dropped += (self._newest is not None) + bool(backlog_until)
                self._newest = None if backlog_until else (pixels, now)
                self._news.notify_all()

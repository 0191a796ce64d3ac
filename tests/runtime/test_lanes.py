import threading
from types import SimpleNamespace

import pytest

from runtime import BackendError
from runtime.backends.lanes import Lanes
from tests.support.scenes import wait_until


class Copies:
    """Stand-ins for a model's graphs, which answer with their own number. All but the first open slowly."""

    def __init__(self, most=99):
        self.may_open, self.opened, self.closed, self._most = threading.Event(), 0, [], most

    def open(self, threads):
        assert not self.opened or self.may_open.wait(10)
        if (number := self.opened) == self._most:
            raise BackendError("out of memory")
        self.opened += 1
        return SimpleNamespace(run=lambda *_: number, close=lambda: self.closed.append(number))


def test_work_goes_on_while_lanes_open_and_then_runs_side_by_side():
    copies, both = Copies(), threading.Barrier(2, timeout=10)
    lanes = Lanes(copies.open, threads=2)
    assert lanes.each(lambda item: (item, lanes.run("graph", {})), "ab") == [("a", 0), ("b", 0)]
    copies.may_open.set()
    wait_until(lambda: 0 not in lanes.each(lambda _: lanes.run("graph", {}), "ab"))
    assert sorted(lanes.each(lambda _: (both.wait(), lanes.run("graph", {}))[1], "ab")) == [1, 2]
    lanes.close()
    assert copies.closed == [0, 1, 2]


def test_one_target_opens_no_lane():
    copies = Copies()
    copies.may_open.set()
    lanes = Lanes(copies.open, threads=4)
    assert lanes.each(str.upper, "a") == ["A"]
    lanes.close()
    assert copies.opened == 1


def test_a_lane_that_cannot_open_is_reported_and_the_rest_are_closed():
    copies = Copies(most=2)
    copies.may_open.set()
    lanes = Lanes(copies.open, threads=2)
    with pytest.raises(BackendError, match="out of memory"):
        wait_until(lambda: not lanes.each(str.upper, "ab"), seconds=10)
    lanes.close()
    assert copies.closed == [0, 1]

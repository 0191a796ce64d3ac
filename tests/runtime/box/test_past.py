"""The frames that are kept while a target is lost."""

import tracemalloc

import numpy as np
import pytest

from runtime.box.past import DEPTH, Past
from runtime.box.peaks import Peak
from runtime.box.sighting import Sighting
from tests.support.scenes import texture


def proof_before(past, centre, side):
    """Of a thing that every look finds where it is sought, with a proof of 0.1."""

    def sighting(place, size, score=0.1, frame=None):
        return Sighting(place, size, size, None, None, Peak(None, score, 0, False), 1.2, 1.0)

    size = np.full(2, float(side))
    return past.proof_before(sighting(np.array(centre, float), size, 0.8), size, sighting, DEPTH, may_enter=False)


@pytest.mark.parametrize("scale", [1, 6])
def test_a_new_thing_is_told_from_an_old_one_at_any_frame_size_and_in_a_reused_buffer(scale):
    past, buffer = Past(), texture(0, (640, 360)).repeat(scale, 0).repeat(scale, 1)
    for _ in range(DEPTH):
        past.note(buffer)
    thing = texture(1, (640, 360))[:40, :40].repeat(scale, 0).repeat(scale, 1)
    buffer[280 * scale : 320 * scale, 560 * scale : 600 * scale] = thing
    past.note(buffer)
    assert proof_before(past, (580 * scale, 300 * scale), 40 * scale) == pytest.approx(0.1)
    assert proof_before(past, (200 * scale, 100 * scale), 40 * scale) == np.inf


def test_nothing_is_traced_across_a_change_of_size():
    past = Past()
    for size in [(640, 360)] * DEPTH + [(320, 180)]:
        past.note(texture(0, size))
    assert proof_before(past, (100, 100), 40) is None


def test_a_long_search_in_4k_keeps_under_90_megabytes():
    past, frame = Past(), np.zeros((2160, 3840, 3), np.uint8)
    tracemalloc.start()
    for _ in range(3 * DEPTH):
        past.note(frame)
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert 70e6 < kept < 90e6

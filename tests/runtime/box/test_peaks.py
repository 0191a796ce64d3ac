"""Choosing a peak while other things are ignored."""

import numpy as np
import pytest

from runtime.box.matcher import Response
from runtime.box.peaks import choose_peak

STRIDE, SIZE = 16, np.array([64.0, 64])


def hills(heights):
    """`heights` maps offsets from the crop's centre to scores."""
    along = (np.arange(15) - 7) * STRIDE
    each = [top * np.exp(-((along - x) ** 2 + (along[:, None] - y) ** 2) / 800) for (x, y), top in heights.items()]
    return Response(np.max(each, 0).astype(np.float32), STRIDE)


@pytest.mark.parametrize("beside", [(48, 0), (0, -48), (-48, 48)])
@pytest.mark.parametrize("height", [0.3, 0.9])
def test_an_ignored_thing_does_not_hide_the_one_beside_it(beside, height):
    peak = choose_peak(hills({(0, 0): 0.7, beside: height}), SIZE, 0, [np.array(beside)])
    assert peak.score == pytest.approx(0.7) and abs(peak.offset).max() < 4


def test_neither_the_summit_nor_the_slope_of_an_ignored_thing_is_chosen():
    assert choose_peak(hills({(48, 0): 0.9}), SIZE, 0, [np.array([40, 8])]).score < 0.1

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pycocotools import mask as coco_mask

from runtime.dsddn.planes import EDGE, PlaneGeometry, compete, paste
from runtime.writers import run_lengths


@given(arrays(np.uint8, st.tuples(st.integers(2, 5), st.just(6), st.just(7))))
def test_a_pixel_stays_only_in_its_highest_plane(planes):
    inside = np.array(compete(list(planes))) > EDGE
    second, best = np.sort(planes, 0)[-2:]
    np.testing.assert_array_equal(inside, (planes == best) & (best > second) & (planes > EDGE))


def test_a_windows_logits_land_on_the_right_pixels_of_the_frame():
    depth = 16 - np.abs(np.arange(64) - 31.5)
    plane = paste(np.minimum(depth, depth[:, None]), np.array([100.0, 50, 128, 96]), (640, 360))  # its middle half
    assert PlaneGeometry([plane], (1920, 1440)).boxes().tolist() == [[3 * 132, 4 * 74, 3 * 196, 4 * 122]]


@given(arrays(bool, st.tuples(st.integers(1, 9), st.integers(1, 9))).filter(np.any))
def test_run_lengths_decode_in_pycocotools(mask):
    columns = np.flatnonzero(mask.any(0))
    encoded = run_lengths(mask, np.array([columns[0], 0, columns[-1] + 1, len(mask)]))
    np.testing.assert_array_equal(coco_mask.decode(coco_mask.frPyObjects(encoded, *mask.shape)), mask)

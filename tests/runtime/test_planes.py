import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pycocotools import mask as coco_mask

from runtime.dsddn.colours import ColourCue
from runtime.dsddn.planes import EDGE, PlaneGeometry, compete, paste
from runtime.motion import Thumbnail
from runtime.outputs.text import run_lengths
from tests.support.painted import paint
from tests.support.scenes import mask_iou, texture


@given(arrays(np.uint8, st.tuples(st.integers(2, 5), st.just(6), st.just(7))))
def test_a_pixel_stays_only_in_its_highest_plane(planes):
    inside = np.array(compete(list(planes))) > EDGE
    second, best = np.sort(planes, 0)[-2:]
    np.testing.assert_array_equal(inside, (planes == best) & (best > second) & (planes > EDGE))


def test_a_windows_logits_land_on_the_right_pixels_of_the_frame():
    depth = 16 - np.abs(np.arange(64) - 31.5)
    plane = paste(np.minimum(depth, depth[:, None]), np.array([100.0, 50, 128, 96]), (640, 360))  # its middle half
    assert PlaneGeometry([plane], (1920, 1440)).boxes().tolist() == [[3 * 132, 4 * 74, 3 * 196, 4 * 122]]


def test_colours_pull_a_misplaced_mask_back_onto_its_object():
    def plane_at(left):
        return paste(depth, np.array([2.0 * left - 40, 60, 160, 160]), (640, 360))  # 40 x 40 on the canvas

    ramp = 16 - np.abs(np.arange(64) - 31.5)
    depth, picture = np.minimum(ramp, ramp[:, None]), Thumbnail(paint(texture(0), red=(100, 50, 40, 40)))
    truth, misplaced = plane_at(100) > EDGE, plane_at(103)
    refined = ColourCue(plane_at(100), picture).refine(misplaced, picture)
    assert mask_iou(refined > EDGE, truth) > mask_iou(misplaced > EDGE, truth) + 0.04


@given(arrays(bool, st.tuples(st.integers(1, 9), st.integers(1, 9))).filter(np.any))
def test_run_lengths_decode_in_pycocotools(mask):
    columns = np.flatnonzero(mask.any(0))
    encoded = run_lengths(mask, np.array([columns[0], 0, columns[-1] + 1, len(mask)]))
    np.testing.assert_array_equal(coco_mask.decode(coco_mask.frPyObjects(encoded, *mask.shape)), mask)

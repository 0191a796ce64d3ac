import dataclasses

import pytest

from export.parity import compare_tracks
from tests.support.painted import paint, painted_pipeline
from tests.support.scenes import texture


def tracked(**boxes):
    pipeline = painted_pipeline(gate=False)[0]
    return [pipeline.update(paint(texture(0), **boxes)) for _ in range(4)]


RED, BLUE = (40, 40, 60, 60), (200, 40, 60, 60)


def test_equal_tracks_agree_whatever_their_ids():
    reference = tracked(red=RED, blue=BLUE)
    renumbered = [dataclasses.replace(each, ids=9 - each.ids) for each in reference]
    assert dataclasses.astuple(compare_tracks([reference], [renumbered])) == (1, 1, 2)


def test_swapped_ids_cost_although_every_frame_is_the_same():
    reference = tracked(red=RED, blue=BLUE)
    swapped = reference[:2] + [dataclasses.replace(each, ids=each.ids[::-1]) for each in reference[2:]]
    assert compare_tracks([reference], [swapped]).iou == pytest.approx(1 / 3, abs=0.02)


def test_missing_extra_and_mislabelled_objects_cost():
    one, both = [tracked(red=RED)], [tracked(red=RED, blue=BLUE)]
    assert compare_tracks(one, both).iou == compare_tracks(both, one).iou == pytest.approx(2 / 3, abs=0.02)
    assert compare_tracks(one, [tracked()]).iou == 0
    assert compare_tracks(one, [tracked(green=RED)]).labels == 0

"""Accuracy on real annotated video, by the independent scorer."""

import json
import os
import subprocess
import sys

import cv2
import numpy as np
import pytest

from benchmarks.arrivals import measure_arrivals
from footage.tracks import find_tracks
from runtime.images import read_image
from tests.support.scenes import BOX_MODELS, ROOT, SHARED, needs_shared, read_frames, xywh_iou

pytestmark = needs_shared
LABELS = {
    "blackswan": {"bird"},
    "car-roundabout": {"car"},
    "dog": {"dog"},
    "drift-straight": {"car"},
    "judo": {"person"},
}


def score(*arguments):
    """Its line for each sequence or object, and its figures."""
    command, environment = [sys.executable, SHARED / "score.py", *arguments], os.environ | {"PYTHONPATH": str(ROOT)}
    *lines, last = subprocess.check_output(command, env=environment, text=True).splitlines()
    return lines, json.loads(last)


def test_the_defaults_on_davis(bundle, shared_set):
    objects, figures = score("masks", bundle, shared_set("davis"))
    # One broken id under another CPU's rounding costs up to 0.02, so this is that much under the usual score.
    assert figures["score"] >= 0.58 and figures["duplicates"] < 0.02 and figures["reused"] >= 0.5, figures
    found = {}
    for line in objects:
        name, label = line.rsplit(maxsplit=1)[0].split(maxsplit=1)
        found.setdefault(name.split("/")[0], set()).add(label)
    assert {video: found[video] for video in LABELS} == LABELS


@pytest.mark.parametrize(("clip", "start"), [("fixed-cars", 45), ("fixed-cars", 305), ("fixed-people", 50)])
def test_an_object_that_enters_a_fixed_view_is_at_most_three_frames_late(bundle, clip, start):
    first = measure_arrivals(bundle, read_frames(SHARED / f"data/clips/{clip}.mp4", start, 22))[0]
    assert first.delay is not None and first.delay <= 3


@pytest.mark.parametrize(("model", "data", "least"), [("trdimp", "otb", 0.649), ("trdimp", "uav123_10fps", 0.6)])
def test_the_defaults_on_boxes(exported, shared_set, model, data, least):
    """Another CPU's rounding can lose a whole sequence, so `least` is a sequence or so under the usual score."""
    _, figures = score("boxes", exported(model).bundle, shared_set(data))
    assert figures["score"] >= least and figures["reused"] > 0.5, figures
    assert figures["false_lost"] <= 0.05 and figures.get("absent_lost", 1) >= 0.7, figures
    assert data == "otb" or figures["silent_miss"] <= 0.085, figures


def painted_out(frame, box):
    """The box and a margin take the mean colour of their surroundings."""
    left, top, right, bottom = np.round([*(box[:2] - 0.1 * box[2:]), *(box[:2] + 1.1 * box[2:])]).astype(int)
    frame[top:bottom, left:right] = frame[top:bottom, [left - 1, right]].mean((0, 1))
    return frame


@pytest.mark.parametrize("model", BOX_MODELS)
@pytest.mark.parametrize("fault", ["painted out", "covered"])
def test_a_target_that_vanishes_is_lost_and_found_again(opened, shared_set, model, fault):
    track = next(each for each in find_tracks(shared_set("uav123_10fps")) if each.name == "person12_1")
    tracker, noise = opened(model), np.random.default_rng(0)

    def frames(start, stop):
        return ((read_image(track.frames[index]), track.boxes[index]) for index in range(start, stop))

    tracker.init(*next(frames(0, 1)))
    assert not any(tracker.update(frame).lost[0] for frame, _ in frames(1, 20))
    dark = cv2.blur(noise.integers(0, 30, (720, 1280, 3), np.uint8), (2, 2))
    # siamdual's search is slow, and its longer wait would show nothing that the others' does not.
    covered = (np.roll(dark, index, 0) for index in range(60 if model == "siamdual" else 300))
    hidden = covered if fault == "covered" else (painted_out(*each) for each in frames(20, 80))
    assert all([tracker.update(frame).lost[0] for frame in hidden][4:])
    result = [tracker.update(frame) for frame, _ in frames(80, 95)][-1]
    assert result.ids.tolist() == [1] and not result.lost[0] and xywh_iou(result.xywh, track.boxes[94])[0] > 0.4

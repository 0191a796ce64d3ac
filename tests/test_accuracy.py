"""Accuracy on real annotated video, by the independent scorer."""

import json
import os
import subprocess
import sys

import pytest

from benchmarks.arrivals import measure_arrivals
from benchmarks.vanishing import BACK, FAULTS, LENGTH, PAINTED, PAUSED, SHOWN, Trial, try_fault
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


@pytest.mark.parametrize("model", BOX_MODELS)
@pytest.mark.parametrize("fault", FAULTS)
def test_a_target_that_vanishes_is_lost_and_found_again(opened, shared_set, monkeypatch, model, fault):
    track = next(each for each in find_tracks(shared_set("uav123_10fps")) if each.name == "person12_1")
    frames = [read_image(path) for path in track.frames[:LENGTH]]
    tracker, results = opened(model), []
    update = tracker.update
    monkeypatch.setattr(tracker, "update", lambda frame: results.append(update(frame)) or results[-1])
    trial = try_fault(tracker, frames, track.boxes, fault)
    assert trial == Trial(lost=True, held=True, found=True, misled=False)
    last, box = results[-1], track.boxes[(SHOWN + BACK if fault == PAUSED else LENGTH) - 1]
    assert last.ids.tolist() == [1] and not last.lost[0] and xywh_iou(last.xywh, box)[0] > 0.4


@pytest.mark.parametrize(
    ("name", "start", "fault"),
    [("BlurCar2", 190, PAINTED), ("Woman", 190, PAINTED), ("Car4", 214, PAUSED), ("CarScale", 140, PAINTED)],
    ids=["a like car was taken", "a look-alike was taken", "the light had just changed", "it had come much nearer"],
)
def test_a_target_is_found_again_in_a_hard_case(opened, shared_set, name, start, fault):
    track = next(each for each in find_tracks(shared_set("otb")) if each.name == name)
    frames = [read_image(path) for path in track.frames[start : start + LENGTH]]
    trial = try_fault(opened("trdimp"), frames, track.boxes[start:], fault)
    assert trial.lost and trial.found


@pytest.mark.parametrize(("enters", "taken"), [(490, False), (45, True)], ids=["another woman", "she herself"])
def test_a_person_who_walked_out_is_not_mistaken_for_the_next(opened, enters, taken):
    """Both have long fair hair. One is in grey, and the other in black."""
    clip, tracker = SHARED / "data/clips/fixed-people.mp4", opened("trdimp")
    first, *leaving = read_frames(clip, 130, 90)
    tracker.init(first, (390, 16, 123, 377))
    assert [tracker.update(frame) for frame in leaving][-1].lost[0]
    assert any(not tracker.update(frame).lost[0] for frame in read_frames(clip, enters, 45)) == taken

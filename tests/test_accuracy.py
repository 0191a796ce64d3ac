"""Accuracy on real annotated video, by the independent scorer."""

import json
import os
import subprocess
import sys

import pytest

from runtime import Tracker
from tests.support.scenes import ROOT, SHARED, needs_shared, read_frames

pytestmark = needs_shared
LABELS = {
    "blackswan": {"bird"},
    "car-roundabout": {"car"},
    "dog": {"dog"},
    "drift-straight": {"car"},
    "judo": {"person"},
}


def test_the_defaults_on_davis(bundle, tmp_path):
    subprocess.run([sys.executable, SHARED / "data/unpack.py", tmp_path, "davis"], check=True)
    scorer = [sys.executable, SHARED / "score.py", "masks", bundle, tmp_path / "davis"]
    *objects, last = subprocess.check_output(scorer, env=os.environ | {"PYTHONPATH": str(ROOT)}, text=True).splitlines()
    figures = json.loads(last)
    assert figures["score"] >= 0.53 and figures["duplicates"] < 0.02 and figures["reused"] >= 0.5, figures
    found = {}
    for line in objects:
        name, label = line.rsplit(maxsplit=1)[0].split(maxsplit=1)
        found.setdefault(name.split("/")[0], set()).add(label)
    assert {video: found[video] for video in LABELS} == LABELS


@pytest.mark.parametrize(("clip", "start"), [("fixed-cars", 50), ("fixed-people", 45)])
def test_an_object_that_enters_a_fixed_view_is_at_most_three_frames_late(bundle, clip, start):
    frames = read_frames(SHARED / f"data/clips/{clip}.mp4", start, 30)

    def first_arrival(gate):
        with Tracker(bundle, gate=gate, classes=["car", "person"]) as tracker:
            return next(index for index, frame in enumerate(frames) if len(tracker.update(frame)))

    ungated = first_arrival(gate=False)
    assert ungated > 0 and first_arrival(gate=True) <= ungated + 3

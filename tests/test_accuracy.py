"""Accuracy on real annotated video, by the independent scorer."""

import json
import os
import subprocess
import sys

import pytest

from benchmarks.arrivals import measure_arrivals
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


@pytest.mark.parametrize(("clip", "start"), [("fixed-cars", 45), ("fixed-cars", 305), ("fixed-people", 50)])
def test_an_object_that_enters_a_fixed_view_is_at_most_three_frames_late(bundle, clip, start):
    first = measure_arrivals(bundle, read_frames(SHARED / f"data/clips/{clip}.mp4", start, 22))[0]
    assert first.delay is not None and first.delay <= 3

"""The long-run benchmark in short. Latency is left to the full form, as no test here is timed."""

import subprocess
import sys

import pytest

from tests.support.scenes import ROOT

SHORT_RUN = """
import sys
from benchmarks.soak import long_run, reopen
from tests.support.scenes import street
frames = [*street()[:10], *[0 * street()[0]] * 2]
for early, late in (long_run(sys.argv[1], frames, int(sys.argv[2])), reopen(sys.argv[1], frames[0], int(sys.argv[3]))):
    assert late.memory_mb <= 1.05 * early.memory_mb and late.threads <= early.threads, (early, late)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="memory is read from /proc")
@pytest.mark.parametrize(("model", "loops", "trackers"), [("dsddn", 8, 4), ("trdimp", 30, 8)])
def test_nothing_grows(exported, model, loops, trackers):
    arguments = [exported(model).bundle, str(loops), str(trackers)]
    subprocess.run([sys.executable, "-c", SHORT_RUN, *arguments], cwd=ROOT, check=True)

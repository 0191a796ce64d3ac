"""Real engines on a real GPU. `scripts/gpu.sh` runs these."""

import pytest

from export.parity import compare_tracks
from export.verify import TRACK_BUDGETS
from runtime import Tracker
from runtime.backends.select import open_variant
from runtime.backends.tensorrt import libraries
from runtime.backends.tensorrt.engine_cache import EnginePolicy
from runtime.bundle import Bundle
from tests.support.scenes import MODELS, street

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(libraries.absence() is not None, reason=str(libraries.absence()))]


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("precision", ["fp32", "fp16", "int8"])
def test_engines_pass_their_self_check_and_track_as_the_cpu_does(exported, tmp_path, model, precision):
    opened = Bundle(bundle := exported(model).bundle)
    plain = next(each for each in opened.variants if each.name == f"tensorrt-{precision}")
    open_variant(opened, plain, None, EnginePolicy(tmp_path)).close()
    with (
        Tracker(bundle, backend="onnxruntime", precision="fp32", gate=False) as cpu,
        Tracker(bundle, backend="tensorrt", precision=precision, gate=False, cache_dir=tmp_path) as gpu,
    ):
        assert gpu.info.plugin or libraries.uses_rtx() or opened.spec.follows_box
        for tracker in (cpu, gpu) if opened.spec.follows_box else ():
            tracker.init(street()[0], (300, 60, 70, 110))
        expected, results = ([[tracker.update(frame) for frame in street()]] for tracker in (cpu, gpu))
    assert compare_tracks(expected, results).iou >= TRACK_BUDGETS[precision]

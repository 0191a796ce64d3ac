"""The TensorRT backend's logic, on stand-ins for TensorRT and the CUDA driver."""

import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from runtime import BackendError, Tracker
from runtime.backends.tensorrt import backend, engine_cache, libraries
from runtime.bundle import Bundle
from runtime.self_check import read_example, worst_error
from tests.support import fake_tensorrt
from tests.support.fake_cuda import FakeCuda
from tests.support.scenes import BOX_MODELS, street


@pytest.fixture(scope="module")
def small_bundle(tmp_path_factory):
    """A small input keeps these many loads quick."""
    from export import dsddn
    from export.exporter import Request, export_bundle

    folder = tmp_path_factory.mktemp("small") / "bundle"
    export_bundle(dsddn.load(None, None, None, (256, 112)), Request(folder, check_frames=6))
    yield folder
    fake_tensorrt._session.cache_clear()


@pytest.fixture
def world(monkeypatch, tmp_path):
    world = fake_tensorrt._World(FakeCuda())
    world.cuda.install(monkeypatch)
    world.cache = tmp_path / "cache/edgetrack/engines"
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(fake_tensorrt, "_world", world)
    monkeypatch.setitem(sys.modules, "tensorrt", fake_tensorrt)
    monkeypatch.setattr(libraries, "gpu_present", lambda: True)
    plugin = SimpleNamespace(register=lambda: setattr(world, "registered", True))
    monkeypatch.setattr(backend, "import_plugins", {"plugin": plugin}.get)

    def build(graph, engine, timings, options):
        assert ("--plugin" in options) == (".plugin." in graph.name)
        if world.unbuildable(graph.name):
            raise BackendError(f"TensorRT could not build {graph.name}")
        world.built.append(graph.name)
        engine.write_text(f"{graph}|{len(world.built)}")
        timings.write_text((timings.read_text() if timings.exists() else "") + "t")

    monkeypatch.setattr(engine_cache, "run_builder", build)
    yield world
    assert world.cuda.leaks() == [] and world.cuda.context_stack == []


def track(tracker):
    with tracker:
        return [tracker.update(frame) for frame in street()[:6]]


@pytest.mark.parametrize("can_capture", [True, False])
def test_it_tracks_exactly_as_the_cpu_does_with_or_without_cuda_graphs(world, small_bundle, can_capture):
    world.can_capture = can_capture
    expected = track(Tracker(small_bundle, backend="onnxruntime", gate=False))
    results = track(Tracker(small_bundle, precision="fp32", gate=False))
    assert sum(map(len, expected)) > 0 and ("cuGraphLaunch" in world.cuda.calls) == can_capture
    for result, other in zip(results, expected, strict=True):
        np.testing.assert_array_equal(result.masks, other.masks)
        np.testing.assert_array_equal(result.scores, other.scores)


@pytest.mark.parametrize("model", BOX_MODELS)
def test_several_boxes_are_tracked_exactly_as_on_the_cpu(world, exported, model):
    tracks = []
    for name in ("onnxruntime", "tensorrt"):
        with Tracker(exported(model).bundle, backend=name, precision="fp32", gate=False) as tracker:
            for box in ((300, 60, 70, 110), (100, 100, 50, 40)):
                tracker.add(street()[0], box)
            tracks.append([tracker.update(frame).xywh for frame in street()[:8]])
    np.testing.assert_array_equal(*tracks)


def test_a_steady_stream_allocates_nothing_and_a_reused_frame_makes_no_cuda_call(world, small_bundle):
    with Tracker(small_bundle) as tracker:
        assert (tracker.info.backend, tracker.info.precision, tracker.info.plugin) == ("tensorrt", "fp16", True)
        tracker.update(street()[0], 0)
        world.cuda.calls.clear()
        assert not tracker.update(street()[0], 10).reused
        transfers = {"cuMemcpyHtoDAsync", "cuMemcpyDtoHAsync", "cuMemcpyDtoDAsync", "cuStreamSynchronize"}
        assert set(world.cuda.calls) == {"cuCtxPushCurrent", "cuCtxPopCurrent", "cuGraphLaunch", *transfers}
        mask_runs = world.cuda.calls.count("cuGraphLaunch") - 3
        assert world.cuda.calls.count("cuMemcpyHtoDAsync") == 3 + mask_runs  # image, slots, span; chosen queries
        world.cuda.calls.clear()
        assert tracker.update(np.roll(street()[0], 3, 1), 10.1).reused
        assert world.cuda.calls == []


def test_an_upload_does_not_overwrite_one_still_in_flight(world, small_bundle):
    bundle = Bundle(small_bundle)
    variant = next(each for each in bundle.variants if each.name == "tensorrt-fp32")
    inputs, expected = read_example(bundle.file(bundle.self_check), "spatial")
    gpu = backend.TensorRTBackend(bundle, variant, engine_cache.EnginePolicy(), None)
    gpu.fetch(gpu.run("spatial", inputs)["boxes"])
    boxes = gpu.run("spatial", inputs)["boxes"]
    ring = gpu.ring(boxes, 2)
    gpu.store(ring, 1, boxes)
    gpu.fetch(gpu.run("spatial", {"tokens": 0 * inputs["tokens"]})["boxes"])
    stored = np.frombuffer(world.cuda.device_memory[ring.address], np.float32).reshape(ring.shape)
    assert not stored[0].any() and worst_error({"boxes": stored[1]}, {"boxes": expected["boxes"]})[0] < 1e-3
    gpu.close()


def test_three_threads_and_the_apps_own_context(world, small_bundle):
    def on_new_thread(work):
        def beside_the_apps_context():
            world.cuda.context_stack.append("the app's")
            result = work()
            assert world.cuda.context_stack == ["the app's"]
            return result

        with ThreadPoolExecutor(1) as pool:
            return pool.submit(beside_the_apps_context).result()

    tracker = on_new_thread(lambda: Tracker(small_bundle))
    assert len(on_new_thread(lambda: tracker.update(street()[0])))
    on_new_thread(tracker.close)


def test_engines_are_cached_and_rebuilt_when_truncated_or_stale(world, small_bundle, monkeypatch):
    def newly_built(**options):
        before = len(world.built)
        Tracker(small_bundle, **options).close()
        return world.built[before:]

    with pytest.raises(BackendError, match="edgetrack build"):
        newly_built(build=False)
    assert len(newly_built()) == 4 and newly_built(build=False) == []
    assert next(world.cache.glob("timings-*")).read_bytes().endswith(b"tttt")
    engine = next(world.cache.glob("masks*"))
    engine.write_bytes(engine.read_bytes()[:-1])
    assert newly_built() == ["masks.fp16.onnx"]
    world.rejected_plans.add(engine.read_bytes()[32:])
    assert newly_built() == ["masks.fp16.onnx"]
    monkeypatch.setattr(engine_cache, "plugin_digest", lambda: "another kernel")
    assert newly_built() == ["temporal.fp16.plugin.onnx"]
    world.cuda.gpu_name = b"Another GPU"
    assert len(newly_built()) == 4
    monkeypatch.setattr(fake_tensorrt, "__version__", "11.4.0")
    assert len(newly_built()) == 4
    assert not list(world.cache.glob(".*"))


@pytest.mark.parametrize("fault", ["wrong", "unbuildable"])
def test_a_bad_plugin_engine_falls_back_to_plain_operators_with_a_warning(world, small_bundle, caplog, fault):
    setattr(world, fault, lambda file: ".plugin." in file)
    with Tracker(small_bundle) as tracker:
        assert (tracker.info.backend, tracker.info.plugin) == ("tensorrt", False)
    assert "-plugin was refused" in caplog.text and "temporal" in caplog.text


@pytest.mark.parametrize("precision", ["auto", "fp32"])
def test_a_wrong_engine_is_refused_and_the_cpu_is_not_used_instead(world, small_bundle, precision):
    world.wrong = lambda file: Path(file).name.startswith("masks")
    with pytest.raises(BackendError, match=r"graph 'masks' wrongly.*off by 2"):
        Tracker(small_bundle, precision=precision)


def test_a_tensorrt_that_is_too_old_is_an_error(world, small_bundle, monkeypatch, command):
    monkeypatch.setattr(fake_tensorrt, "__version__", "8.5.2.2")
    with pytest.raises(BackendError, match="too old"):
        Tracker(small_bundle)
    status, printed = command("doctor")
    assert status == 1 and "too old" in printed and "Stand-in GPU (sm_87)" in printed


@pytest.mark.parametrize(
    "function", ["cuStreamCreate", "cuMemAlloc", "cuMemAllocHost", "cuGraphLaunch", "cuMemcpyDtoDAsync"]
)
def test_a_failed_cuda_call_is_named_and_leaks_nothing(world, small_bundle, monkeypatch, function):
    monkeypatch.setattr(libraries, "uses_rtx", lambda: True)  # no plugin variant, so no second try
    monkeypatch.setitem(sys.modules, "tensorrt_rtx", fake_tensorrt)
    world.cuda.fail[function] = 0 if function == "cuStreamCreate" else 2
    with pytest.raises(BackendError, match=f"{function} failed with CUDA_ERROR_OUT_OF_MEMORY"):
        Tracker(small_bundle)


@pytest.mark.parametrize("function", ["cuStreamBeginCapture", "cuStreamEndCapture", "cuGraphInstantiate"])
def test_a_failed_capture_falls_back_to_plain_runs(world, small_bundle, caplog, function):
    world.cuda.fail[function] = 0
    with Tracker(small_bundle) as tracker:
        assert tracker.info.plugin and len(tracker.update(street()[0]))
    assert "without a CUDA graph" in caplog.text


def test_the_build_command_fills_the_cache_that_a_robot_boots_from(world, small_bundle, command, tmp_path):
    status, printed = command("build", small_bundle, "--cache-dir", tmp_path / "engines")
    assert status == 0 and "passed their self-check" in printed
    with Tracker(small_bundle, cache_dir=tmp_path / "engines", build=False) as tracker:
        assert tracker.info.plugin

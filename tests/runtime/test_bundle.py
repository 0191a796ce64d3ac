import json
import socket
from functools import reduce
from operator import getitem

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from runtime import BackendError, BundleError, EdgetrackError, Tracker
from tests.support.scenes import street, xywh_iou

BOX = (300, 60, 70, 110)


@pytest.fixture(scope="module")
def bundle(box_bundle):
    """It opens quickly, and every model's bundle has the same reader."""
    return box_bundle


def test_damaged_bundles_are_refused_by_name(bundle_copy, tmp_path):
    for nowhere in (tmp_path / "nowhere", "~nobody-has-this-name/bundle", None):
        with pytest.raises(BundleError, match="not a bundle"):
            Tracker(nowhere)
    manifest = bundle_copy.manifest
    renamed = json.dumps(manifest).replace("locate.fp32", "{}").replace
    for content, cause in [
        (b"{", "damaged"),
        ({}, "format_version"),
        (manifest | {"format_version": 2}, "Upgrade"),
        (manifest | {"settings": manifest["settings"] | {"target": 51}}, "altered"),
        (manifest | {"classes": ["cat"]}, "altered"),
    ]:
        bundle_copy.replace("manifest.json", content)
        with pytest.raises(BundleError, match=cause):
            Tracker(bundle_copy.path)
    bundle_copy.reseal(manifest | {"model": "sort"})
    with pytest.raises(BundleError, match="not 'sort'"):
        Tracker(bundle_copy.path)
    for outside in ("../locate.fp32", str(tmp_path / "locate.fp32")):
        (tmp_path / "locate.fp32.onnx").write_bytes((bundle_copy.path / "locate.fp32.onnx").read_bytes())
        bundle_copy.reseal(json.loads(renamed("{}.onnx", f"{outside}.onnx")))
        with pytest.raises(BundleError, match="not one of its files"):
            Tracker(bundle_copy.path)
    bundle_copy.replace("manifest.json", manifest)
    bundle_copy.replace("locate.fp32.onnx", b"cut short")
    with pytest.raises(BundleError, match=r"locate\.fp32\.onnx is truncated"):
        Tracker(bundle_copy.path)
    (bundle_copy.path / "locate.fp32.onnx").unlink()
    with pytest.raises(BundleError, match=r"Cannot read .*locate\.fp32\.onnx"):
        Tracker(bundle_copy.path)


def test_a_cpu_that_computes_wrongly_is_refused(bundle_copy):
    for variant in bundle_copy.manifest["variants"]:
        variant["tolerances"]["backbone"] = 0.001  # less than INT8's real error
    bundle_copy.reseal(bundle_copy.manifest)
    with pytest.raises(BackendError, match="graph 'backbone' wrongly"):
        Tracker(bundle_copy.path, backend="onnxruntime")


def test_a_manifest_opens_as_an_editor_saves_it(bundle_copy):
    text = json.dumps(bundle_copy.manifest, indent=4, sort_keys=True).replace("\n", "\r\n")
    bundle_copy.replace("manifest.json", text.encode("utf-8-sig"))
    with Tracker(bundle_copy.path, backend="onnxruntime") as tracker:
        assert tracker.info.model == "trdimp"


@pytest.mark.parametrize("backend", ["onnxruntime", "openvino"])
def test_loading_writes_nothing_and_needs_no_network(bundle_copy, monkeypatch, backend):
    folder = bundle_copy.path.rename(bundle_copy.path.with_name("跟踪 ü"))
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("a connection was opened"))
    before = folder.stat().st_mtime_ns, [path.stat().st_mtime_ns for path in sorted(folder.iterdir())]
    with Tracker(folder, backend=backend) as tracker:
        tracker.init(street()[0], BOX)
        assert xywh_iou(tracker.update(street()[0]).xywh, BOX)[0] > 0.9
    assert (folder.stat().st_mtime_ns, [path.stat().st_mtime_ns for path in sorted(folder.iterdir())]) == before


def places(value, path=()):
    for key, each in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield (*path, key)
        yield from places(each, (*path, key))


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=3,
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=60)
@given(data=st.data(), value=VALUES, sealed=st.booleans())
def test_any_change_to_a_manifest_is_harmless_or_refused(bundle_copy, data, value, sealed):
    """Bundles from before the seal have none, so the reader cannot lean on it."""
    manifest = json.loads(json.dumps(bundle_copy.manifest))
    read = {key: manifest[key] for key in manifest.keys() - {"parity", "weights", "calibration", "seal"}}
    *parents, key = data.draw(st.sampled_from(sorted(places(read), key=lambda each: (len(each), str(each)))))
    reduce(getitem, parents, manifest)[key] = value
    if not sealed:
        del manifest["seal"]
    bundle_copy.replace("manifest.json", manifest)
    try:
        with Tracker(bundle_copy.path, backend="onnxruntime") as tracker:
            tracker.init(street()[0], BOX)
            result = tracker.update(street()[0])
    except EdgetrackError:
        return
    assert not sealed or xywh_iou(result.xywh, BOX)[0] > 0.9

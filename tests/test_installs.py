"""edgetrack as users install it: from a wheel or a git URL, away from the checkout, and without PyTorch."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig

import pytest

from tests.support.scenes import ROOT, gliding, write_video

APP = """
import importlib.util, json, sys, numpy, calibration, plugins
from runtime import Tracker, open_source
assert calibration.OWNER == plugins.OWNER == "the app" and not importlib.util.find_spec("torch")
frames = [frame for frame, _ in open_source(sys.argv[1]).frames()]
for bundle in sys.argv[2:]:
    with Tracker(bundle) as tracker:
        if tracker.info.model != "dsddn":
            tracker.init(frames[0], (60, 50, 40, 40))
        result = [tracker.update(frame) for frame in frames][-1]
        print(json.dumps([numpy.__version__, result.xywh.tolist()]))
"""


def run(*command, **options):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"} | options.pop("env", {})
    child = subprocess.run(list(map(str, command)), env=environment, capture_output=True, text=True, **options)
    assert child.returncode == 0, child.stdout + child.stderr
    return child.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """Built from a git URL, so it holds only what a commit of this tree would."""
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    folder = tmp_path_factory.mktemp("wheel")
    names = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split("\0")
    for name in filter(lambda name: (ROOT / name).is_file(), names):
        (folder / "copy" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / "copy" / name)
    for step in (["init"], ["add", "."], ["-c", "user.name=test", "-c", "user.email=test@invalid", "commit", "-mtest"]):
        run("git", *step, cwd=folder / "copy")
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", folder, f"git+{(folder / 'copy').as_uri()}")
    return next(folder.glob("edgetrack-*.whl"))


@pytest.fixture
def video(tmp_path):
    """The name of the program that made it is not UTF-8, which older PyAVs refuse unless told."""
    path = write_video(tmp_path / "a.avi", [frame for frame, _ in gliding(4)])
    assert b"Lavf" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"L\xe4vf"))
    return path


def test_the_wheel_exports_and_tracks(wheel, video, tmp_path):
    site = tmp_path / "site"
    run(sys.executable, "-m", "pip", "install", "--no-deps", "--target", site, wheel)
    shipped = [path.relative_to(ROOT) for path in (*ROOT.glob("networks/weights/*"), *ROOT.glob("plugins/*.cu"))]
    assert all((site / path).is_file() for path in shipped)
    # -S leaves out the .pth files, and with them the checkout's own install.
    installed = [sys.executable, "-S", site / "bin/edgetrack"]
    place = {"cwd": tmp_path, "env": {"PYTHONPATH": os.pathsep.join([str(site), sysconfig.get_path("purelib")])}}
    run(*installed, "export", "--model", "trsiam", "--int8", "--no-tensorrt", "--check-frames", 2, **place)
    assert "4 frames, 1 objects" in run(*installed, "run", "bundles/trsiam", video, "--box", "60,50,40,40", **place)


@pytest.mark.parametrize("name", ["oldest", "newest"])
def test_the_base_install_tracks_inside_an_app_with_its_own_packages(wheel, exported, side_install, video, name):
    python, app = side_install(f"python-{name}") / "bin/python", video.parent
    # Only what the wheel itself asks for is there, and --no-index proves that this is enough.
    run(python, "-m", "pip", "install", "--no-index", "--dry-run", wheel)
    run(python, "-m", "pip", "install", "--no-deps", "--target", app / "site", wheel)
    for package in ("plugins", "calibration"):
        (app / package).mkdir()
        (app / package / "__init__.py").write_text("OWNER = 'the app'")
    (app / "app.py").write_text(APP)
    bundles = [exported(model).bundle for model in ("trdimp", "siamdual", "dsddn")]
    lines = run(python, "app.py", video, *bundles, cwd=app, env={"PYTHONPATH": str(app / "site")}).splitlines()
    (numpy_version, first), (_, second), _ = map(json.loads, lines)
    assert numpy_version.startswith("1.") == (name == "oldest")
    assert first[0] == pytest.approx([69, 53, 40, 40], abs=5) and second[0] == pytest.approx(first[0], abs=5)

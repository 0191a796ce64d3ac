import functools
import json
import os
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest
from filelock import FileLock
from hypothesis import settings

import edgetrack
from runtime import Tracker
from runtime.backends.tensorrt import libraries
from runtime.bundle import write_manifest
from tests.support.scenes import ROOT, SHARED

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")


def lacking(name):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed; see scripts/test.sh")


@pytest.fixture
def needs_system():
    """Skips the test unless a command of the system's succeeds."""

    def check(*command):
        if not shutil.which(command[0]) or subprocess.run(command, capture_output=True).returncode:
            lacking(f"What `{' '.join(command)}` needs")

    return check


@pytest.fixture(autouse=True)
def gpu_only_where_asked(request, monkeypatch):
    """Tests marked `gpu` need one. All others see none, so that they mean the same on every machine."""
    if request.node.get_closest_marker("gpu") is None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
        monkeypatch.setattr(libraries, "gpu_present", lambda: False)
    elif not libraries.gpu_present():
        pytest.skip("there is no NVIDIA GPU")


@pytest.fixture(scope="session")
def made_once(tmp_path_factory):
    """Runs a command in a folder of its own, unless some worker already has. Returns the folder and the output."""
    base = tmp_path_factory.getbasetemp()
    base = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base

    def make(name, *arguments):
        with FileLock(base / f"{name}.lock"):
            if not (log := base / f"{name}.log").exists():
                (base / name).mkdir(exist_ok=True)
                environment = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
                child = subprocess.run(
                    [sys.executable, *arguments], cwd=base / name, env=environment, capture_output=True, text=True
                )
                log.write_text(json.dumps([child.returncode, child.stdout + child.stderr]))
        status, output = json.loads(log.read_text())
        assert status == 0, output
        return base / name, output

    return make


@pytest.fixture(scope="session")
def exported(made_once):
    """The README's export of a model, as a newcomer would run it."""

    def export(model):
        folder, output = made_once(model, ROOT / "export/to_trt.py", "--model", model, "--int8")
        return SimpleNamespace(bundle=folder / "bundles" / model, output=output)

    return export


@pytest.fixture(scope="session")
def shared_set(made_once):
    return lambda name: made_once(name, SHARED / "data/unpack.py", ".", name)[0] / name


@pytest.fixture(scope="session")
def default_export(exported):
    return exported("dsddn")


@pytest.fixture(scope="session")
def bundle(default_export):
    return default_export.bundle


@pytest.fixture(scope="session")
def box_bundle(exported):
    return exported("trdimp").bundle


@pytest.fixture(scope="session")
def opened(exported):
    """A model's tracker with its defaults, which tests share because opening takes seconds. It comes reset."""
    with ExitStack() as stack:
        open_once = functools.cache(lambda model: stack.enter_context(Tracker(exported(model).bundle)))

        def get(model):
            open_once(model).reset()
            return open_once(model)

        yield get


@pytest.fixture
def bundle_copy(bundle, tmp_path):
    """A bundle that a test may damage: its files are links, so replace one instead of writing into it."""
    copy = tmp_path / "bundle"
    copy.mkdir()
    for path in bundle.iterdir():
        (copy / path.name).symlink_to(path)
    manifest = json.loads((bundle / "manifest.json").read_text())

    def replace(name, content):
        (copy / name).unlink()
        (copy / name).write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())

    reseal = functools.partial(write_manifest, copy)
    return SimpleNamespace(path=copy, manifest=manifest, replace=replace, reseal=reseal)


@pytest.fixture
def command(capsys):
    """Runs the `edgetrack` command in this process, and returns its status and all that it printed."""

    def run(*arguments):
        status = edgetrack.main(list(map(str, arguments)))
        return status, "".join(capsys.readouterr())

    return run


@pytest.fixture(scope="session")
def side_install():
    """Finds packages that `scripts/test.sh` installs apart, because they clash with the main environment's."""

    def find(name):
        folder = Path(sys.prefix, "side", name)
        if not folder.is_dir():
            lacking(name)
        return folder

    return find

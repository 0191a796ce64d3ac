import json
import os
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import settings

import edgetrack
from runtime.backends.tensorrt import libraries
from tests.support.scenes import ROOT

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def gpu_only_where_asked(request, monkeypatch):
    """Tests marked `gpu` need one. All others see none, so that they mean the same on every machine."""
    if request.node.get_closest_marker("gpu") is None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
        monkeypatch.setattr(libraries, "gpu_present", lambda: False)
    elif not libraries.gpu_present():
        pytest.skip("there is no NVIDIA GPU")


@pytest.fixture(scope="session")
def default_export(tmp_path_factory):
    """The README's export, run once as a newcomer would run it."""
    folder = tmp_path_factory.mktemp("export")
    command = [sys.executable, ROOT / "export/to_trt.py", "--model", "dsddn", "--int8"]
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    child = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert child.returncode == 0, child.stderr
    return SimpleNamespace(bundle=folder / "bundles/dsddn", output=child.stdout + child.stderr)


@pytest.fixture(scope="session")
def bundle(default_export):
    return default_export.bundle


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

    return SimpleNamespace(path=copy, manifest=manifest, replace=replace)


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
            (pytest.fail if os.environ.get("CI") else pytest.skip)(
                f"{name} is not installed; scripts/test.sh does that"
            )
        return folder

    return find

import inspect
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from cuda.bindings import driver

from tests.support.fake_cuda import FakeCuda
from tests.support.scenes import ROOT


@pytest.mark.parametrize("version", [10, 11])
def test_in_real_tensorrt_inside_an_app_with_its_own_plugins_package(side_install, tmp_path, version):
    (tmp_path / "plugins").mkdir()
    (tmp_path / "plugins/__init__.py").write_text("OWNER = 'the app'")
    shutil.copy(Path(__file__).with_name("in_real_tensorrt.py"), tmp_path / "app.py")
    path = os.pathsep.join(map(str, (side_install(f"tensorrt-{version}"), ROOT)))
    python = side_install("python-oldest") / "bin/python" if version == 10 else sys.executable
    child = subprocess.run(
        [python, tmp_path / "app.py"], env=os.environ | {"PYTHONPATH": path}, capture_output=True, text=True
    )
    assert child.returncode == 0, child.stderr
    assert f"passed in {version}." in child.stdout


@pytest.mark.parametrize("name", FakeCuda.functions())
def test_the_cuda_stand_in_has_the_real_signatures(name):
    declared = re.match(rf"{name}\((.*)\)", getattr(driver, name).__doc__)[1]
    real = [part.split(":")[0].split()[-1] for part in declared.split(", ") if part]
    assert list(inspect.signature(getattr(FakeCuda(), name)).parameters) == real

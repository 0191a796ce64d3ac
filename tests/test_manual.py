"""The manual's code, commands and links, and the examples."""

import argparse
import importlib
import re
import runpy
import shlex
import sys
from contextlib import nullcontext
from types import SimpleNamespace

import numpy as np
import pytest

import edgetrack
from runtime import open_source
from tests.support.scenes import ROOT, gliding, street, write_video

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
SAMPLES = {
    f"{page.name} {number}": code
    for page in PAGES
    for number, code in enumerate(re.findall(r"```python\n(.*?)```", page.read_text(), re.S), 1)
}


@pytest.mark.parametrize("name", SAMPLES)
def test_the_code_runs(exported, name, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "bundles").mkdir()
    for model in ("dsddn", "trdimp"):
        (tmp_path / "bundles" / model).symlink_to(exported(model).bundle)
    write_video(tmp_path / "street.avi", street()[:3]).rename("street.mp4")
    camera = SimpleNamespace(frames=open_source("street.mp4").frames, dropped=0)
    monkeypatch.setattr("runtime.open_live", lambda _: nullcontext(camera))
    exec(SAMPLES[name], {})
    assert ("person" if "dsddn" in SAMPLES[name] else "False") in capsys.readouterr().out


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_commands_parse_and_the_links_lead_somewhere(page):
    text = page.read_text()
    for name, rest in re.findall(r"^edgetrack (\w+)(.*)", "".join(text.split("```")[1::2]).replace("\\\n", ""), re.M):
        parser = argparse.ArgumentParser(allow_abbrev=False)
        importlib.import_module(edgetrack.COMMANDS[name][0]).add_arguments(parser)
        parser.parse_args(shlex.split(rest, comments=True))
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        target = page.parent / file if file else page
        assert target.exists()
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.M) if anchor else [""]
        assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


@pytest.fixture
def example(monkeypatch, capsys):
    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(ROOT / "examples" / name))
        return capsys.readouterr().out.splitlines()

    return run


def test_the_steering_loop_keeps_the_target_in_the_middle(example, box_bundle, tmp_path):
    frames = [frame for frame, _ in gliding(40, [(140, 90)])]
    video = write_video(tmp_path / "a.avi", [*frames, 0 * frames[0]])
    *_, steered, covered = example("follow.py", box_bundle, video, 140, 90, 40, 40)
    assert np.abs(np.array(steered.split()[-2:], int) - (160 + 3 * 39, 110 + 39)).max() < 10 and "lost" in covered


def test_counting(example, opened, bundle, tmp_path):
    result = opened("dsddn").update(street()[0])
    left, _, right, _ = result.xyxy[result.labels.index("person")]
    start = round(320 - (left + right) / 2) - 30
    video = write_video(tmp_path / "a.avi", [np.roll(street()[0], start + 6 * step, 1) for step in range(11)])
    assert "'person to the right': 1" in example("count.py", bundle, video)[0]


def test_each_camera_has_its_own_ids(example, bundle, tmp_path):
    video = write_video(tmp_path / "a.avi", street()[:2])
    lines = example("cameras.py", bundle, video, video)
    first, second = ([line[10:] for line in lines if line.startswith(f"camera {number}")] for number in (1, 2))
    assert first == second and len(first) == 2 and "person" in first[0]

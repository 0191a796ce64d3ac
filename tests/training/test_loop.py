"""The one loop through the real command: exact resuming, several processes, and mistakes."""

import subprocess
import sys

import pytest
import torch
from safetensors.torch import load_file

from networks.checkpoint import read_checkpoint
from tests.support.datasets import write_got10k, write_youtube_vis
from tests.support.scenes import ROOT, wait_until

SCRIPT = ROOT / "edgetrack.py"


@pytest.fixture
def training(tmp_path):
    data = write_got10k(tmp_path / "data", sequences=2)
    return ["train", "--model", "trdimp", "--part", "filter", "--data", data, "--batch", 1, "--no-mixed-precision"]


def test_a_killed_run_resumes_to_the_same_weights(command, training, tmp_path):
    training = [*training, "--steps", 40, "--save-every", 4, "--out"]
    whole, broken = tmp_path / "whole.safetensors", tmp_path / "broken.safetensors"
    child = subprocess.Popen([sys.executable, SCRIPT, *map(str, training), broken], stderr=subprocess.DEVNULL)
    wait_until(broken.with_suffix(".resume").exists, 120)
    child.kill()
    child.wait()
    unfinished = read_checkpoint(broken)[0]
    status, printed = command(*training, broken, "--seed", 5)
    assert status == 1 and "differs in seed" in printed
    assert "Resuming after step" in command(*training, broken)[1] and command(*training, whole)[0] == 0
    expected, resumed = read_checkpoint(whole)[0], read_checkpoint(broken)[0]
    assert all(expected[key].equal(resumed[key]) for key in expected)
    assert not all(expected[key].equal(unfinished[key]) for key in expected)
    assert not broken.with_suffix(".resume").exists()
    assert whole.with_suffix(".losses.csv").read_text() == broken.with_suffix(".losses.csv").read_text()


KEEP_GRADIENTS = """
import sys, torch, edgetrack
from safetensors.torch import save_file
def keep(parameters, *_, **__):
    gradients = {str(index): each.grad.contiguous() for index, each in enumerate(parameters) if each.grad is not None}
    if not torch.distributed.is_initialized() or torch.distributed.get_rank() == 1:
        save_file(gradients, sys.argv[1])
    return torch.tensor(1.0)
torch.nn.utils.clip_grad_norm_ = keep
sys.exit(edgetrack.main(sys.argv[2:]))
"""


def test_two_processes_give_the_gradients_of_one(training, tmp_path):
    (script := tmp_path / "keep.py").write_text(KEEP_GRADIENTS)
    torchrun = ["-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2"]
    for name, launcher in (("one", []), ("two", torchrun)):
        options = [*training, "--steps", 1, "--passes", 4, "--out", tmp_path / f"{name}.safetensors"]
        subprocess.run([sys.executable, *launcher, script, tmp_path / name, *map(str, options)], check=True)
    one, two = load_file(tmp_path / "one"), load_file(tmp_path / "two")
    assert one.keys() == two.keys() and all(each.any() for each in one.values())
    for key, expected in one.items():
        assert torch.dist(two[key], expected) <= 1e-4 * expected.norm()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--steps", 0], "--steps"),
        (["--part", "gate"], "--part"),
        (["--preset", "huge"], "--preset"),
        (["--data", "absent"], "absent"),
        (["--out", "weights.pt"], ".safetensors"),
        (["--out", ROOT / "networks/weights/trdimp-edge.safetensors"], "overwrite"),
        (["--checkpoint", ROOT / "networks/weights/siamdual-edge.safetensors"], "holds a siamdual model"),
        (["--model", "dsddn", "--part", "all"], "learns from masks"),
    ],
)
def test_mistakes_are_explained(command, training, tmp_path, options, cause):
    status, printed = command(*training, "--steps", 1, "--out", tmp_path / "out.safetensors", *options)
    assert status == 1 and cause in printed and not (tmp_path / "out.safetensors").exists()


@pytest.mark.parametrize("model", ["trdimp", "siamdual"])
def test_a_box_tracker_trains_whole_from_masks_too(command, tmp_path, model):
    out, options = tmp_path / "out.safetensors", ("--steps", 2, "--batch", 1, "--credit", "discs (CC0)")
    assert command("train", "--model", model, "--data", write_youtube_vis(tmp_path), *options, "--out", out)[0] == 0
    (before, _), (after, description) = map(read_checkpoint, (ROOT / f"networks/weights/{model}-edge.safetensors", out))
    changed = {key.split(".")[0] for key in before if not before[key].equal(after[key])}
    assert changed == {key.split(".")[0] for key in before} and description.training_data[-1] == "discs (CC0)"

"""Each `paper` preset, with its own losses and optimiser, overfits one sample. Small crops keep that quick."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from footage.datasets import open_dataset
from networks.box_loading import new_network
from networks.dsddn.model import DSDDN
from networks.siamdual import config as siamdual
from networks.trdimp import config as trdimp
from tests.support.datasets import write_got10k, write_youtube_vis
from training.box.objectives import SiamDualObjective, TrDiMPPaper
from training.box.views import ViewSampler
from training.dsddn.examples import collect_examples
from training.dsddn.objective import DsddnPaper
from training.loop import Run, fit


def overfit(objective, folder, steps, size, rate_factor=1.0):
    """Each term's last value over its first."""
    batch = objective.draw(np.random.default_rng(0), size)
    objective.draw = lambda *_: batch
    objective.recipe = replace(objective.recipe, steps=steps, passes=1, schedule=lambda _: 1.0)
    first, *_, last = fit(objective, Run(folder / "out", rate_factor=rate_factor, save_every=1), lambda: None)
    return {name: last[name] / first[name] for name in first.keys() & last.keys() - {"step"}}, first, last


@pytest.fixture(autouse=True)
def seeded_and_unsaved(monkeypatch):
    torch.manual_seed(0)
    for name in ("save_state", "write_curves"):
        monkeypatch.setattr(f"training.loop.{name}", lambda *_: None)


def box_network(model, monkeypatch, presets, **sizes):
    monkeypatch.setitem(presets, "paper", replace(presets["paper"], **sizes))
    network = new_network(model, "paper")
    network.trunk.load_public_weights()
    return network


def test_trdimp(tmp_path, monkeypatch):
    network = box_network("trdimp", monkeypatch, trdimp.PRESETS, crop=96, target=32)
    sampler = ViewSampler([open_dataset(write_got10k(tmp_path), "train")])
    shares, *history = overfit(TrDiMPPaper(network, sampler), tmp_path, 20, 1, rate_factor=2)
    assert max(shares.values()) < 0.5, history


def test_siamdual(tmp_path, monkeypatch):
    network = box_network("siamdual", monkeypatch, siamdual.PRESETS, crop=96, template=40, target=24)
    sampler = ViewSampler([open_dataset(write_got10k(tmp_path), "train")])
    shares, *history = overfit(SiamDualObjective(network, sampler), tmp_path, 30, 1, rate_factor=10)
    assert max(shares.values()) < 0.5, history


def test_dsddn(tmp_path):
    network = DSDDN("paper", ["disc"])
    network.backbone.resnet.load_public_weights()
    examples = collect_examples([open_dataset(write_youtube_vis(tmp_path), "train")], [], ["disc"])
    shares, *history = overfit(DsddnPaper(network, examples, (96, 96)), tmp_path, 30, 2)
    assert max(shares.values()) < 0.5, history

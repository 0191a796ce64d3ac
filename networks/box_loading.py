"""A box tracker's network with its weights: the shipped ones, a user's checkpoint, or random ones."""

from pathlib import Path

import torch
from torch import Tensor

from networks.checkpoint import WEIGHTS, Loaded, load_tensors, read_checkpoint
from networks.hub import IMAGENET_TERMS
from networks.siamdual import config as siamdual
from networks.siamdual.model import SiamDual
from networks.trdimp import config as trdimp
from networks.trdimp.model import TrDiMP
from networks.trdimp.published import from_published, is_published
from runtime.errors import InputError
from runtime.options import check_choice

BoxNetwork = TrDiMP | SiamDual
FAMILIES = {"trdimp": "trdimp", "trsiam": "trdimp", "siamdual": "siamdual"}  # TrSiam uses TrDiMP's weights
PRESETS = {"trdimp": list(trdimp.PRESETS), "siamdual": list(siamdual.PRESETS)}


def shipped_weights(model: str) -> Path:
    return WEIGHTS / f"{FAMILIES[model]}-edge.safetensors"


def new_network(model: str, preset: str) -> BoxNetwork:
    check_choice("--preset", preset, PRESETS[FAMILIES[model]])
    return SiamDual(preset) if model == "siamdual" else TrDiMP(preset)


def stored_state(network: BoxNetwork, with_trunk: bool) -> dict[str, Tensor]:
    """What a checkpoint holds. A trunk that is left out is the hub's."""
    state = {key: value for key, value in network.state_dict().items() if not key.endswith("num_batches_tracked")}
    return {key: value for key, value in state.items() if with_trunk or not key.startswith("trunk.")}


def load_box_network(model: str, preset: str | None, checkpoint: Path | None) -> Loaded[BoxNetwork]:
    """The preset defaults to the checkpoint's own, and then to `edge`."""
    if checkpoint is None and preset is not None and preset != "edge":
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            return Loaded(new_network(model, preset).eval(), {})
    path = checkpoint or shipped_weights(model)
    tensors, description = read_checkpoint(path)
    if description.model not in (None, FAMILIES[model]):
        raise InputError(f"{path} holds a {description.model} model, not {model}.")
    if is_published(tensors):
        tensors, preset = from_published(tensors), preset or "paper"
    network = new_network(model, preset or description.preset or "edge")
    credits = {path.name: description.training_data or ["not stated"]}
    with_trunk = any(key.startswith("trunk.") for key in tensors)
    load_tensors(network, tensors, stored_state(network, with_trunk), path)
    if not with_trunk:
        network.trunk.load_public_weights()
        credits = {network.trunk.repository: [IMAGENET_TERMS]} | credits
    return Loaded(network.eval(), credits)

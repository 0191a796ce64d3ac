"""A DSDDN with its weights: the shipped ones, a user's checkpoint, or random ones."""

from collections.abc import Sequence
from pathlib import Path

import torch

from networks.checkpoint import WEIGHTS, Loaded, load_tensors, read_checkpoint
from networks.dsddn import detr
from networks.dsddn.config import PRESETS
from networks.dsddn.model import DSDDN
from runtime.errors import InputError
from runtime.options import check_choice

SHIPPED = WEIGHTS / "dsddn-edge.safetensors"
_RANDOM_CLASSES = [f"class {number}" for number in range(40)]  # as many as YouTube-VIS has


def load_dsddn(preset: str | None, checkpoint: Path | None, classes: Sequence[str] | None = None) -> Loaded[DSDDN]:
    """The preset defaults to the checkpoint's own, and then to `edge`."""
    if preset is not None:
        check_choice("--preset", preset, PRESETS)
    if checkpoint is None and preset not in (None, "edge"):
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(0)
            return Loaded(DSDDN(preset, classes or _RANDOM_CLASSES).eval(), {})
    path = checkpoint or SHIPPED
    tensors, description = read_checkpoint(path)
    if description.model not in (None, "dsddn"):
        raise InputError(f"{path} holds a {description.model} model, not dsddn.")
    preset = preset or description.preset or "edge"
    check_choice(f"The preset in {path}", preset, PRESETS)
    credits = {path.name: description.training_data or ["not stated"]}
    names = classes or description.classes
    if PRESETS[preset].frozen_detr and "std.norm.weight" not in tensors:
        network, own_classes = detr.untrained_edge(), "std.classify.weight" in tensors
        if own_classes and names:
            network.set_classes(names)
        if names and len(names) != len(network.classes):
            raise InputError(f"{path} leaves the classes to DETR, which has 80, but {len(names)} are named.")
        network.classes = list(names or network.classes)
        load_tensors(network, tensors, network.own_state(own_classes), path)
        return Loaded(network, {detr.REPOSITORY: [detr.TRAINING_DATA]} | credits)
    if names is None and not PRESETS[preset].frozen_detr:
        raise InputError(f"{path} does not name its classes. List them, in the network's order, with --class-names.")
    network = DSDDN(preset, names or detr.class_names())
    load_tensors(network, tensors, network.state_dict(), path)
    return Loaded(network.eval(), credits)

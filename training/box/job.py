"""Prepares the training of a box tracker."""

import torch

from footage.datasets import open_dataset
from networks.box_loading import FAMILIES, load_box_network, new_network, stored_state
from networks.checkpoint import Description
from networks.hub import IMAGENET_TERMS
from networks.siamdual.model import SiamDual
from runtime.options import check_choice
from training.box.objectives import SiamDualObjective, TrDiMPEdge, TrDiMPPaper
from training.box.views import ViewSampler
from training.job import Job, Request
from training.recipe import Objective


def prepare(request: Request) -> Job:
    if request.starts_afresh:
        network = new_network(request.model, request.preset or "edge")
        network.trunk.load_public_weights()
        credits = []
    else:
        loaded = load_box_network(request.model, request.preset, request.checkpoint)
        network, credits = loaded.network, list(loaded.credits.values())[-1]
    published = network.preset == "paper"
    in_parts = not (published or isinstance(network, SiamDual))
    check_choice("--part", request.part, ("all", "filter", "box") if in_parts else ("all",))
    sources = [open_dataset(path, "train") for path in request.data + request.partial]
    sampler = ViewSampler(sources)
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    objective: Objective
    if isinstance(network, SiamDual):
        objective = SiamDualObjective(network, sampler)
    else:
        objective = TrDiMPPaper(network, sampler) if published else TrDiMPEdge(network, sampler, request.part)
    with_trunk = published or in_parts  # siamdual's edge preset keeps the hub's
    credits = list(dict.fromkeys([IMAGENET_TERMS] * with_trunk + credits + request.credits(sources)))
    description = Description(FAMILIES[request.model], network.preset, None, credits)
    return Job(objective, lambda: stored_state(network, with_trunk), description, len(sampler))

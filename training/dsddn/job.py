"""Prepares the training of DSDDN's network, or of its gate."""

import copy
from dataclasses import replace

from footage.datasets import open_dataset
from footage.discover import find_clips
from footage.scenes import Dataset
from footage.shelf import Shelf
from networks.checkpoint import Description, read_checkpoint
from networks.dsddn import detr
from networks.dsddn.config import PRESETS, check_size
from networks.dsddn.loading import SHIPPED, load_dsddn
from networks.dsddn.model import DSDDN
from networks.hub import IMAGENET_TERMS
from runtime.errors import InputError
from runtime.options import check_choice
from training.dsddn.examples import class_names, collect_examples
from training.dsddn.feature_cache import cache_clips, whiten_pyramid
from training.dsddn.gate import GateObjective, label_clip, make_pairs
from training.dsddn.new_classes import borrow_weights
from training.dsddn.objective import DsddnEdge, DsddnPaper
from training.job import Job, Request
from training.recipe import Objective

EDGE_SIZE = (480, 320)  # smaller than at inference, at the same scale: views are crops
PAPER_SIZE = (640, 360)


def _gate_job(request: Request) -> Job:
    if request.teacher is None:
        raise InputError("--part gate needs --teacher: the bundle of the network whose masks are its targets.")
    dso = load_dsddn(request.preset, request.checkpoint or SHIPPED).network.dso
    tensors, description = read_checkpoint(request.checkpoint or SHIPPED)
    clips = [clip for path in request.data for clip in find_clips(path)]
    pairs = Shelf(pair for clip in clips for pair in make_pairs(label_clip(request.teacher, clip, request.frames)))
    credits = [f"gate, model-labelled: {each}" for each in request.credit or [path.name for path in request.data]]
    description = replace(description, training_data=description.training_data + credits)
    return Job(GateObjective(dso, pairs), lambda: tensors | dso.state_dict(prefix="dso."), description, len(pairs))


def _starting_network(request: Request, classes: list[str]) -> tuple[DSDDN, list[str]]:
    if not request.starts_afresh:
        loaded = load_dsddn(request.preset, request.checkpoint)
        return loaded.network, list(loaded.credits.values())[-1]
    check_choice("--preset", preset := request.preset or "edge", PRESETS)
    if PRESETS[preset].frozen_detr:
        network, credits = detr.untrained_edge(), []
    else:
        network, credits = DSDDN(preset, classes), [IMAGENET_TERMS]
        network.backbone.resnet.load_public_weights()
    # The gate sees only thumbnails and masks, so the shipped one serves any network. An untrained one would not.
    tensors, description = read_checkpoint(SHIPPED)
    network.load_state_dict({key: value for key, value in tensors.items() if key.startswith("dso.")}, strict=False)
    return network, credits + [each for each in description.training_data if each.lower().startswith("gate")]


def prepare(request: Request, device: str) -> Job:
    check_choice("--part", request.part, ("all", "gate"))
    if request.part == "gate":
        return _gate_job(request)
    if request.size:
        check_size(request.size)
    sources = [open_dataset(path, "train") for path in request.data + request.partial]
    if len(datasets := [each for each in sources if isinstance(each, Dataset)]) < len(sources):
        raise InputError("dsddn learns from masks: give COCO, YouTube-VIS or DAVIS data, not sequences of boxes.")
    network, credits = _starting_network(request, classes := class_names(datasets))
    known, classifier = {name.casefold() for name in network.classes}, copy.deepcopy(network.std.classify).to(device)
    if new_classes := set(classes) != set(network.classes):
        network.set_classes(classes)
    examples = collect_examples(datasets[: len(request.data)], datasets[len(request.data) :], network.classes)
    if new_classes and not any(each.exhaustive for each in examples):
        raise InputError("New classes are learned from scenes in which every object has a mask, and there is none.")
    learns_classes, edge = new_classes or request.train_classes, network.config.frozen_detr
    width, height = request.size or (EDGE_SIZE if edge else PAPER_SIZE)
    objective: Objective
    if edge:
        network.to(device)
        if request.starts_afresh:
            whiten_pyramid(network, examples, request.seed, (height, width))
        clips = cache_clips(network, examples, request.views, request.cache, request.seed, (height, width))
        if unknown := [row for row, name in enumerate(network.classes) if name.casefold() not in known]:
            borrow_weights(network.std.classify, classifier, unknown, examples, clips)
        objective = DsddnEdge(network, examples, clips, learns_classes)
    else:
        objective = DsddnPaper(network, examples, (height, width))
    credits = list(dict.fromkeys(credits + request.credits(sources)))
    description = Description("dsddn", network.preset, network.classes, credits)
    return Job(objective, lambda: network.own_state(with_classes=True), description, len(examples))

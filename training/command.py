"""`edgetrack train`: the edge preset's two stages, the network and then its gate."""

import argparse
from dataclasses import replace
from pathlib import Path

import torch

from footage.coco import read_coco
from footage.discover import find_clips
from networks.checkpoint import Description, read_checkpoint, save_checkpoint
from networks.dsddn.detr import untrained_edge
from networks.dsddn.loading import SHIPPED, load_dsddn
from networks.dsddn.model import DSDDN
from runtime.errors import InputError
from runtime.options import check_number
from training.dsddn import train_network
from training.dso import label_clip, make_pairs, train_dso
from training.feature_cache import cache_clips


def add_arguments(parser: argparse.ArgumentParser) -> None:
    stages = parser.add_subparsers(dest="stage", required=True)
    network = stages.add_parser("network", help="the deformable layers and heads, from stills with masks")
    add = network.add_argument
    add(
        "--coco",
        type=Path,
        nargs="+",
        required=True,
        metavar="JSON",
        help="COCO files in which every object has a mask",
    )
    add("--partial-coco", type=Path, nargs="+", default=[], metavar="JSON", help="COCO files that leave objects out")
    add("--views", type=int, default=2, help="clips made of each still; partial ones get half (default: %(default)s)")
    add(
        "--cache", type=Path, default=Path("runs/cache"), help="for frozen features, 3 MB a clip (default: %(default)s)"
    )
    add("--keep-class-head", action="store_true", help="keep the learned correction to DETR's classes (for large sets)")
    gate = stages.add_parser("gate", help="the gate and the offset map, from unlabelled video")
    add = gate.add_argument
    add("--footage", type=Path, nargs="+", required=True, metavar="PATH", help="videos or folders of frames")
    add(
        "--teacher",
        type=Path,
        required=True,
        metavar="BUNDLE",
        help="the exported network, whose masks are the targets",
    )
    add("--checkpoint", type=Path, default=SHIPPED, help="the weights to start from (default: the shipped ones)")
    add("--frames", type=int, default=90, help="taken from the middle of each clip (default: %(default)s)")
    for stage, steps, batch in ((network, 5000, 8), (gate, 2000, 16)):
        add = stage.add_argument
        add("--out", type=Path, required=True, metavar="FILE.safetensors")
        add("--steps", type=int, default=steps, help="default: %(default)s")
        add("--batch", type=int, default=batch, help="default: %(default)s")
        add("--seed", type=int, default=0)
        add(
            "--credit",
            action="append",
            default=[],
            metavar="TEXT",
            help="the data and its terms, kept with the weights",
        )


def _save(path: Path, network: DSDDN, description: Description, keep_class_head: bool) -> None:
    state = {key: value.half() if value.is_floating_point() else value for key, value in network.own_state().items()}
    if not keep_class_head:  # DETR saw all of COCO. Corrected on a small set, it does worse on new images.
        state |= {key: torch.zeros_like(value) for key, value in state.items() if key.startswith("class_head.layers.1")}
    save_checkpoint(path, state, description)


def _train_network(arguments: argparse.Namespace) -> None:
    check_number("--views", arguments.views, 1, whole=True)
    stills = [(still, arguments.views) for path in arguments.coco for still in read_coco(path)]
    half_views = max(1, arguments.views // 2)
    stills += [(still, half_views) for path in arguments.partial_coco for still in read_coco(path, exhaustive=False)]
    if not stills:
        raise InputError("These files hold no masks. Training needs COCO's `segmentation` field.")
    network = untrained_edge()
    credits = arguments.credit or [path.name for path in arguments.coco + arguments.partial_coco]
    description = Description("dsddn", network.preset, network.classes, credits)
    clips = cache_clips(network, stills, arguments.cache, arguments.seed)
    train_network(
        network,
        clips,
        arguments.steps,
        arguments.batch,
        arguments.seed,
        lambda: _save(arguments.out, network, description, arguments.keep_class_head),
    )


def _train_gate(arguments: argparse.Namespace) -> None:
    check_number("--frames", arguments.frames, 2, whole=True)
    network = load_dsddn(None, arguments.checkpoint).network
    tensors, description = read_checkpoint(arguments.checkpoint)
    credits = arguments.credit or [f"gate, model-labelled: {path.name}" for path in arguments.footage]
    description = replace(description, training_data=description.training_data + credits)
    clips = [clip for path in arguments.footage for clip in find_clips(path)]
    pairs = [pair for clip in clips for pair in make_pairs(label_clip(arguments.teacher, clip, arguments.frames))]

    def save() -> None:
        trained = {key: value.half() for key, value in network.dso.state_dict(prefix="dso.").items()}
        save_checkpoint(arguments.out, tensors | trained, description)

    train_dso(network.dso, pairs, arguments.steps, arguments.batch, arguments.seed, save)


def main(arguments: argparse.Namespace) -> None:
    check_number("--steps", arguments.steps, 1, whole=True)
    check_number("--batch", arguments.batch, 2, whole=True)
    check_number("--seed", arguments.seed, 0, whole=True)
    if arguments.out.suffix != ".safetensors":
        raise InputError(f"--out must end in .safetensors, not {arguments.out.name!r}.")
    torch.manual_seed(arguments.seed)
    (_train_network if arguments.stage == "network" else _train_gate)(arguments)
    print(f"Wrote {arguments.out}")

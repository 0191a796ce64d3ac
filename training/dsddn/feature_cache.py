"""Runs the frozen stage once over the training clips, so that epochs cost only the new layers."""

import copy
import hashlib
import math
import zlib
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save
from torch import Tensor
from tqdm import tqdm

from footage.shelf import Shelf
from networks.dsddn.model import DSDDN
from runtime.atomic import write_atomically
from training.dsddn.clips import draw_clip
from training.dsddn.examples import Example
from training.processes import has_bfloat

WHITENING_SCENES = 96
FRAMES_PER_CLIP = 4  # a video counts as one still for this many frames


def _render(example: Example, view: int, seed: int, canvas: tuple[int, int]) -> tuple[Tensor, Tensor]:
    return draw_clip(
        example.scene, canvas, np.random.default_rng([seed, view, zlib.crc32(example.scene.name.encode())])
    )


@torch.no_grad()
def whiten_pyramid(network: DSDDN, examples: Shelf[Example], seed: int, canvas: tuple[int, int]) -> None:
    """Sets each pyramid projection to its stage's leading principal components, at unit variance."""
    samples: list[list[Tensor]] = [[], [], []]
    for index in tqdm(range(0, len(examples), math.ceil(len(examples) / WHITENING_SCENES)), "whitening", disable=None):
        stages = network.backbone.stages(
            _render(examples[index], 0, seed, canvas)[0][:1].to(network.std.positions.device)
        )
        for kept, stage, step in zip(samples, stages, (13, 7, 1), strict=False):
            kept.append(stage[0].flatten(1)[:, ::step].clone())
    for kept, projection in zip(samples, network.backbone.projections, strict=False):
        cells = torch.cat(kept, 1)  # [channels, samples]
        variances, axes = torch.linalg.eigh(cells.cov())
        weight, bias = projection.get_parameter("weight"), projection.get_parameter("bias")
        leading = (axes / variances.clamp(min=1e-8).sqrt()).T.flip(0)[: len(bias)]
        weight.copy_(leading[:, :, None, None].half())  # rounded as the shipped weights are
        bias.copy_((-leading @ cells.mean(1)).half())


@torch.no_grad()
def cache_clips(
    network: DSDDN, examples: Shelf[Example], views: int, folder: Path, seed: int, canvas: tuple[int, int]
) -> Shelf[tuple[Path, int]]:
    """Each clip's file, which is written unless `folder` has it, and its example's index."""
    backbone = copy.deepcopy(network.backbone).to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    device = network.std.positions.device
    weights = hashlib.sha256(save(network.backbone.projections.state_dict())).hexdigest()

    def clips() -> Iterator[tuple[Path, int]]:
        for index, example in enumerate(tqdm(examples, "caching", disable=None)):
            scene = example.scene
            files = [(path.name, (status := path.stat()).st_size, status.st_mtime_ns) for path in scene.frames]
            identity = hashlib.sha256(repr((files, scene.masked(), seed, canvas, weights)).encode()).hexdigest()[:24]
            for view in range(views * math.ceil(len(scene.frames) / FRAMES_PER_CLIP)):
                if not (file := folder / f"{identity}-{view}.safetensors").exists():
                    images, labels = _render(example, view, seed, canvas)
                    with torch.autocast(device.type, torch.bfloat16, has_bfloat(device.type)):
                        features = backbone(images.to(device))._asdict()
                    tokens = features.pop("tokens").float()
                    dense, proposals = network.spatial(tokens)
                    features |= {"dense": dense.view_as(tokens), "queries": proposals.queries, "boxes": proposals.boxes}
                    halves = {name: tensor.half().contiguous() for name, tensor in features.items()}
                    write_atomically(file, save(halves | {"labels": labels}))
                yield file, index

    return Shelf(clips())

"""Runs the frozen stage once over the training clips, so that epochs cost only the new layers."""

import copy
import hashlib
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import torch
from safetensors.torch import load_file, save
from torch import Tensor
from tqdm import tqdm

from footage.coco import Still
from networks.dsddn.model import DSDDN
from runtime.atomic import write_atomically
from runtime.errors import InputError
from runtime.images import read_image
from training.clips import moving_clip

CLIP_FRAMES = 2
CANVAS = (320, 480)  # smaller than at inference, at the same scale: views are crops
WHITENING_STILLS = 96


@dataclass(frozen=True)
class CachedClip:
    file: Path
    classes: list[int]  # of each instance
    first_instance: int  # instances are numbered across the whole training set, for the track loss
    exhaustive: bool


def _render(still: Still, view: int, seed: int) -> tuple[Tensor, Tensor]:
    random = np.random.default_rng([seed, view, zlib.crc32(still.image.name.encode())])
    image = cv2.cvtColor(read_image(still.image), cv2.COLOR_BGR2RGB)
    if image.shape[:2] != still.size:
        raise InputError(f"{still.image} has height and width {image.shape[:2]}, but its annotations say {still.size}.")
    images, labels = moving_clip(image, still.labels(), CLIP_FRAMES, CANVAS, random)
    return torch.from_numpy(images), torch.from_numpy(labels)


def _whiten_pyramid(network: DSDDN, stills: Sequence[Still], seed: int) -> None:
    """Sets each pyramid projection to its stage's leading principal components, at unit variance."""
    chosen = stills[:: max(1, len(stills) // WHITENING_STILLS)]
    samples: list[list[Tensor]] = [[], [], []]
    for still in tqdm(chosen, "whitening", disable=None):
        stages = network.backbone.stages(_render(still, 0, seed)[0][:1])
        for kept, stage, step in zip(samples, stages, (13, 7, 1), strict=False):
            kept.append(stage[0].flatten(1)[:, ::step].clone())
    for kept, projection in zip(samples, network.backbone.projections, strict=False):
        cells = torch.cat(kept, 1)  # [channels, samples]
        variances, axes = torch.linalg.eigh(cells.cov())
        weight, bias = projection.get_parameter("weight"), projection.get_parameter("bias")
        leading = (axes / variances.clamp(min=1e-8).sqrt()).T.flip(0)[: len(bias)]
        weight.copy_(leading[:, :, None, None].half())  # rounded as the shipped weights are
        bias.copy_((-leading @ cells.mean(1)).half())


def _save(tensors: dict[str, Tensor], file: Path) -> None:
    write_atomically(file, save({name: tensor.contiguous() for name, tensor in tensors.items()}))


@torch.no_grad()
def cache_clips(network: DSDDN, stills: Sequence[tuple[Still, int]], folder: Path, seed: int) -> list[CachedClip]:
    """Caches the given number of clips of each still, unless `folder` has them. Fixes the pyramid's weights."""
    whitening = folder / "whitening.safetensors"
    if not whitening.exists():
        _whiten_pyramid(network, [still for still, _ in stills], seed)
        _save(network.backbone.projections.state_dict(), whitening)
    network.backbone.projections.load_state_dict(load_file(whitening))
    network.backbone.requires_grad_(False)
    backbone = copy.deepcopy(network.backbone).to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    clips, first_instance = [], 0
    for still, views in tqdm(stills, "caching", disable=None):
        if unknown := set(still.names) - set(network.classes):
            raise InputError(f"{still.image} has classes that the edge preset lacks: {sorted(unknown)}. Use COCO's.")
        for view in range(views):
            identity = hashlib.sha256(repr((still.image.name, still.segmentations, view, seed)).encode())
            file = folder / f"{identity.hexdigest()[:24]}.safetensors"
            if not file.exists():
                images, labels = _render(still, view, seed)
                features = backbone(images)._asdict()
                tokens = features.pop("tokens")
                dense, proposals = network.spatial(tokens)
                frozen = features | proposals._asdict() | {"dense": dense.view_as(tokens)}
                _save({name: tensor.half() for name, tensor in frozen.items()} | {"labels": labels}, file)
            classes = [network.classes.index(name) for name in still.names]
            clips.append(CachedClip(file, classes, first_instance, still.exhaustive))
        first_instance += len(still.names)
    return clips

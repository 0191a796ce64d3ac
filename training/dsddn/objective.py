"""DSDDN's objectives: the edge preset's on cached features, and the paper's from the pixels on."""

import math
from pathlib import Path

import torch
from numpy.random import Generator
from safetensors.torch import load_file
from torch import Tensor
from torch.utils.data import default_collate

from footage.shelf import Shelf
from networks.dsddn.model import DSDDN, Decoded
from networks.dsddn.spatial import Proposals, objectness
from networks.dsddn.temporal import Past
from training.dsddn import losses
from training.dsddn.clips import draw_clip
from training.dsddn.examples import Example
from training.dsddn.terms import class_term, instance_terms, match_frame
from training.recipe import Batch, Objective, Rates, Recipe

PAST_LENGTHS = (0, 1, 1, 2, 2, 3, 3, 3, 5, 10)  # short ones cost less, and every stream starts with them


class _DsddnObjective(Objective):
    def __init__(self, network: DSDDN, examples: Shelf[Example], learns_classes: bool) -> None:
        super().__init__()
        self.network, self._examples, self._learns_classes = network, examples, learns_classes
        self.track_loss = losses.TrackLoss(examples[-1].first_instance + len(examples[-1].classes))

    def _decode(self, batch: Batch, earlier: Tensor) -> Decoded:
        """`earlier` is the encoding of the clip's other frame, [B, rows, columns, C]."""
        classify, shape = self.network.std.classify, (earlier.shape[1], earlier.shape[2])
        length = PAST_LENGTHS[int(torch.randint(len(PAST_LENGTHS), ()))]
        frames = max(length, 1)
        # A longer past is that frame again, drifting a cell at a time.
        drift = (0.5 * torch.randn(frames, 2)).cumsum(0).round().int().tolist()
        past = Past(
            torch.stack([earlier.roll(shift, (1, 2)).flatten(1, 2) for shift in drift], 1),
            batch["past_queries"][:, None].expand(-1, frames, -1, -1),
            objectness(classify(batch["past_queries"]).detach())[:, None].expand(-1, frames, -1),
            earlier.new_full((len(earlier), frames), float(length > 0)),
        )
        proposals = Proposals(batch["queries"], classify(batch["queries"]), batch["boxes"])
        decoded = self.network.temporal(batch["dense"].flatten(1, 2), proposals, past, shape)
        return Decoded._make(tensor.float() for tensor in decoded)

    def _terms(self, batch: Batch, earlier: Tensor) -> dict[str, Tensor]:
        decoded = self._decode(batch, earlier)
        with torch.autocast(earlier.device.type, enabled=False):
            matches = [match_frame(batch, decoded, row) for row in range(len(earlier))]
        terms = instance_terms(self.network.heads, self.track_loss, batch, matches, decoded)
        if len(coarse_truth := torch.cat([each.coarse_truth for each in matches])):
            terms["coarse"] = 0.3 * losses.mask_loss(torch.cat([each.coarse_logits for each in matches]), coarse_truth)
            if batch["boxes"].requires_grad:
                found, wanted = (
                    torch.cat([each.boxes for each in matches]),
                    torch.cat([each.true_boxes for each in matches]),
                )
                terms["box"] = losses.box_loss(found, wanted)
        if self._learns_classes:
            terms["class"] = class_term(batch, matches, decoded.logits)
        return terms or {"coarse": 0 * decoded.kernels.sum()}


class DsddnEdge(_DsddnObjective):
    recipe = Recipe(5000, batch=8)

    def __init__(
        self, network: DSDDN, examples: Shelf[Example], clips: Shelf[tuple[Path, int]], learns_classes: bool
    ) -> None:
        super().__init__(network, examples, learns_classes)
        self._clips = clips
        network.heads.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def draw(self, rng: Generator, size: int) -> Batch:
        samples = []
        for file, index in (self._clips[each] for each in rng.integers(len(self._clips), size=size)):
            clip, frame = load_file(file), int(rng.integers(2))
            past = {f"past_{name}": clip[name][1 - frame] for name in ("dense", "queries")}
            samples.append(
                {name: tensor[frame] for name, tensor in clip.items()} | past | self._examples[index].tensors()
            )
        return {
            name: each.float() if each.is_floating_point() else each for name, each in default_collate(samples).items()
        }

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        earlier = batch["past_dense"]
        with torch.no_grad():
            enhanced = self.network.dfete.enhance(earlier.flatten(1, 2), (earlier.shape[1], earlier.shape[2]))
        return self._terms(batch, enhanced.view_as(earlier))

    def rates(self) -> Rates:
        network = self.network
        transformer = [network.dfete.deformable, network.dte, network.cate, network.dtd]
        classes: Rates = [([network.std.classify], 5e-3), ([network.class_head], 6e-4)]
        return [
            ([network.heads], 3e-3),
            ([*transformer, network.coarse_kernel, network.pixel_norm, network.pixel_features], 6e-4),
            ([self.track_loss], 1e-2),
            *(classes if self._learns_classes else []),
        ]


def _tenth_after_seven_tenths(progress: float) -> float:
    return 1.0 if progress < 0.7 else 0.1


class DsddnPaper(_DsddnObjective):
    def __init__(self, network: DSDDN, examples: Shelf[Example], canvas: tuple[int, int]) -> None:
        super().__init__(network, examples, learns_classes=True)
        self._canvas = canvas
        frames = sum(len(each.scene.frames) for each in examples)
        epochs = 150 if frames == len(examples) else 10  # on stills, and on videos
        steps = math.ceil(epochs * frames / 16)
        self.recipe = Recipe(steps, batch=2, passes=8, weight_decay=1e-4, schedule=_tenth_after_seven_tenths, clip=0.1)

    def draw(self, rng: Generator, size: int) -> Batch:
        samples = []
        for example in (self._examples[index] for index in rng.integers(len(self._examples), size=size)):
            images, labels = draw_clip(example.scene, self._canvas, rng)
            samples.append({"image": images[0], "past_image": images[1], "labels": labels[0]} | example.tensors())
        return default_collate(samples)

    def forward(self, batch: Batch) -> dict[str, Tensor]:
        network = self.network
        with torch.no_grad():
            earlier, past = network.spatial(network.backbone(batch["past_image"]).tokens)
        features = network.backbone(batch["image"])
        dense, proposals = network.spatial(features.tokens)
        seen = {"dense": dense.view_as(features.tokens), "past_queries": past.queries}
        seen |= {name: tensor.float() for name, tensor in (features._asdict() | proposals._asdict()).items()}
        return self._terms(batch | seen, earlier.view_as(features.tokens))

    def rates(self) -> Rates:
        network = self.network
        stages = [network.backbone.resnet.get_submodule(f"layer{number}") for number in (2, 3, 4)]
        rest = [part for part in network.children() if part not in (network.backbone, network.dso)]
        return [([*rest, network.backbone.projections], 2e-4), (stages, 2e-5), ([self.track_loss], 1e-2)]

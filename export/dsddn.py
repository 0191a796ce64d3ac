"""DSDDN cut into fixed-shape graphs, at the points where its pipeline must decide or remember."""

import math
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from calibration.placement import Int8Plan
from export.exportable import Exportable, Graph, unbatched
from networks.dsddn.config import MEMORY, check_size
from networks.dsddn.heads import box_windows, crop_pyramid
from networks.dsddn.loading import SHIPPED, load_dsddn
from networks.dsddn.model import DSDDN
from networks.dsddn.spatial import Proposals, objectness
from networks.dsddn.temporal import Past
from runtime.bundle import ModelSpec

DEFAULT_SIZE = (640, 360)
MASK_BATCH = 2

# A residual block enters INT8 whole: a float convolution inside one would cost two conversions.
BACKBONE_INT8 = Int8Plan(("Conv", "Add", "Relu", "MaxPool"), r"layer\d\.\d+|projections\.\d|resnet/(?!layer)", 0.25)
SPATIAL_INT8 = Int8Plan(("Gemm",), r"(dense|deformable|layers)\.\d+/(self_attn|encoder_attn|fc1|fc2|feed)", 0.06)


class _Stage(nn.Module):
    def __init__(self, network: DSDDN, size: tuple[int, int]) -> None:
        super().__init__()
        self.network, self.width, self.height = network, *size


class _Gate(_Stage):
    def forward(self, reference: Tensor, current: Tensor, score_map: Tensor) -> dict[str, Tensor]:
        similarity, offset = self.network.dso(reference, current, score_map)
        return {"similarity": similarity, "offset": offset}


class _Backbone(_Stage):
    def forward(self, image: Tensor) -> dict[str, Tensor]:
        maps = self.network.backbone(image)._asdict()
        return maps | {name: unbatched(maps[name]) for name in ("fine", "middle", "coarse")}


class _Spatial(_Stage):
    def forward(self, tokens: Tensor) -> dict[str, Tensor]:
        encoding, proposals = self.network.spatial(tokens)
        outputs = proposals._asdict() | {"encoding": encoding, "confidence": objectness(proposals.logits)}
        return {name: tensor[0] for name, tensor in outputs.items()}


class _Temporal(_Stage):
    def forward(
        self,
        encoding: Tensor,
        queries: Tensor,
        logits: Tensor,
        boxes: Tensor,
        past_encoding: Tensor,
        past_queries: Tensor,
        past_confidence: Tensor,
        slots: Tensor,
        span: Tensor,
    ) -> dict[str, Tensor]:
        rings = (past_encoding, past_queries, past_confidence)
        past = Past._make([*(ring.index_select(0, slots)[None] for ring in rings), span[None]])
        shape = (math.ceil(self.height / 32), math.ceil(self.width / 32))
        decoded = self.network.temporal(
            encoding[None], Proposals(queries[None], logits[None], boxes[None]), past, shape
        )
        return {
            "enhanced": decoded.encoding[0],
            "probabilities": decoded.logits[0].softmax(-1),
            "decoded": decoded.queries[0],
            "kernels": decoded.kernels[0],
            "pixels": decoded.pixels,
        }


class _Masks(_Stage):
    def forward(
        self,
        fine: Tensor,
        middle: Tensor,
        coarse: Tensor,
        pixels: Tensor,
        decoded: Tensor,
        kernels: Tensor,
        boxes: Tensor,
        chosen: Tensor,
    ) -> dict[str, Tensor]:
        windows = box_windows(boxes.index_select(0, chosen), self.height, self.width)
        crops = crop_pyramid(fine, middle, coarse, pixels, windows)
        instances = self.network.heads(crops, decoded.index_select(0, chosen), kernels.index_select(0, chosen))
        return {"logits": instances.logits, "windows": windows, "embeddings": instances.embeddings}


def describe(network: DSDDN, size: tuple[int, int], credits: dict[str, list[str]]) -> Exportable:
    check_size(size)
    network = network.eval().requires_grad_(False).to(torch.float32)
    settings = {"width": size[0], "height": size[1], "memory": MEMORY, "mask_batch": MASK_BATCH}
    graphs = {
        "gate": Graph(_Gate(network, size), on_host=True, half=False),
        "backbone": Graph(_Backbone(network, size), BACKBONE_INT8),
        "spatial": Graph(_Spatial(network, size), SPATIAL_INT8, coordinates=("boxes",)),
        "temporal": Graph(_Temporal(network, size), coordinates=("boxes",)),
        "masks": Graph(_Masks(network, size), coordinates=("boxes",)),
    }
    quantized = [network.backbone, network.dfete.dense if network.config.frozen_detr else network.dfete, network.std]
    spec = ModelSpec("dsddn", network.classes, settings)
    return Exportable(spec, network.preset, graphs, credits, quantized, SHIPPED.with_suffix(".calibration.json"))


def load(
    preset: str | None, checkpoint: Path | None, classes: Sequence[str] | None, size: tuple[int, int] | None
) -> Exportable:
    loaded = load_dsddn(preset, checkpoint, classes)
    return describe(loaded.network, size or DEFAULT_SIZE, loaded.credits)

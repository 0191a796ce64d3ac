"""DSDDN whole: the dual deformable transformer between a backbone and three heads, and the DSO beside it."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from networks.attention import MLP
from networks.deformable import Shape
from networks.dsddn.backbone import Backbone
from networks.dsddn.config import PRESETS, WIDTH
from networks.dsddn.dso import DSO
from networks.dsddn.heads import PIXEL_WIDTH, InstanceHeads
from networks.dsddn.spatial import DFETE, STD, Proposals
from networks.dsddn.temporal import CATE, DTD, DTE, Past

# The parts that the edge preset takes from DETR. A checkpoint of that preset holds everything else.
DETR_PARTS = ("backbone.resnet.", "backbone.projections.3.", "dfete.dense.", "std.")


class Decoded(NamedTuple):
    encoding: Tensor  # E_i [B, cells, WIDTH], for later frames to read
    logits: Tensor  # [B, QUERIES, classes + 1]
    queries: Tensor  # DTD's output [B, QUERIES, WIDTH]
    kernels: Tensor  # [B, QUERIES, PIXEL_WIDTH]; times `pixels`, every query's down-sampled mask
    pixels: Tensor  # [B, rows, columns, PIXEL_WIDTH]


class DSDDN(nn.Module):
    def __init__(self, preset: str, classes: Sequence[str]) -> None:
        super().__init__()
        self.preset, self.classes, self.config = preset, list(classes), PRESETS[preset]
        self.dso = DSO()
        self.backbone = Backbone(self.config.resnet_depth)
        self.dfete, self.std = DFETE(self.config), STD(self.config, len(classes))
        self.dte, self.cate, self.dtd = DTE(self.config), CATE(self.config), DTD(self.config)
        self.class_head = MLP(WIDTH, WIDTH, len(classes) + 1)  # corrects STD's logits, from zero
        for parameter in self.class_head.layers[-1].parameters():
            nn.init.zeros_(parameter)
        self.coarse_kernel = MLP(WIDTH, WIDTH, PIXEL_WIDTH)
        self.pixel_norm, self.pixel_features = nn.LayerNorm(WIDTH), nn.Linear(WIDTH, PIXEL_WIDTH)
        self.heads = InstanceHeads()

    def spatial(self, tokens: Tensor) -> tuple[Tensor, Proposals]:
        """One frame's tokens [B, rows, columns, WIDTH] to the encoding that STD reads, and STD's proposals."""
        shape = (int(tokens.shape[1]), int(tokens.shape[2]))
        encoding = self.dfete.encode(tokens.flatten(1, 2), shape)
        if not self.config.frozen_detr:
            encoding = self.dfete.enhance(encoding, shape)
        return encoding, self.std(encoding, shape)

    def temporal(self, encoding: Tensor, proposals: Proposals, past: Past, shape: Shape) -> Decoded:
        # A frozen STD cannot adapt to a changed encoding, so there DFETE's deformable layers come after it.
        if self.config.frozen_detr:
            encoding = self.dfete.enhance(encoding, shape)
        memory = self.dte(encoding, past, shape)
        queries = self.dtd(self.cate(proposals.queries, past), proposals, memory, shape)
        pixels = self.pixel_features(self.pixel_norm(memory)).reshape(-1, *shape, PIXEL_WIDTH)
        logits = proposals.logits + self.class_head(queries)
        return Decoded(encoding, logits, queries, self.coarse_kernel(queries), pixels)

    def own_state(self, with_classes: bool = False) -> dict[str, Tensor]:
        """The tensors that a checkpoint must hold: those that no public weights provide."""
        public = DETR_PARTS if self.config.frozen_detr else ()
        state = {key: value for key, value in self.state_dict().items() if not key.startswith(public)}
        return state | (self.std.classify.state_dict(prefix="std.classify.") if with_classes else {})

    def set_classes(self, classes: Sequence[str]) -> None:
        """A class that the network knows by name keeps its weights. A new one starts from their mean."""
        known = {name.casefold(): row for row, name in enumerate(self.classes)}
        rows = [known.get(name.casefold(), -1) for name in classes] + [len(self.classes)]
        for layer in (self.std.classify, self.class_head.layers[-1]):
            for name, old in list(layer.named_parameters()):
                setattr(layer, name, nn.Parameter(torch.cat([old, old[:-1].mean(0, keepdim=True)])[rows].detach()))
        self.classes = list(classes)

"""The edge presets' box head: from a rough box to an exact one in a single pass, with a confidence.

Levels are [B, rows, columns, C]. Boxes are x, y, width and height in crop pixels.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from networks.pooling import pool

GRID, TARGET_GRID = 16, 8
WIDTH, KEY_WIDTH, PLACE_WIDTH = 64, 32, 16


class Estimate(NamedTuple):
    boxes: Tensor  # [B, K, 4]
    confidence: Tensor  # [B, K]: the logit of the box's IoU with the target, which is 0 for any other object
    inside: Tensor  # [B, K, GRID, GRID]: the logit of each cell of the window being in the box


def window_around(boxes: Tensor) -> Tensor:
    """The same margin on all sides, so that a thin box can still grow thick."""
    margin = (boxes[..., 2:3] * boxes[..., 3:]).sqrt()
    return torch.cat([boxes[..., :2] - margin / 2, boxes[..., 2:] + margin], -1)


def cell_centres(count: int) -> Tensor:
    """[2, count²]: x and y, from 0 to 1."""
    steps = (torch.arange(count) + 0.5) / count
    return torch.stack(torch.meshgrid(steps, steps, indexing="xy")).flatten(1)


def _block(inputs: int, outputs: int, size: int = 3, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, size, stride, size // 2 * dilation, dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


class BoxHead(nn.Module):
    """Each cell of a window finds its match on the first frame's target. Then the cells vote on the four edges."""

    centres: Tensor

    def __init__(self, channels: Sequence[int], strides: Sequence[int]) -> None:
        super().__init__()
        self.strides = strides
        self.embed = nn.Conv2d(sum(channels), WIDTH, 1, bias=False)
        # A target's cells and a window's have different statistics, so one norm's running means would fit neither.
        self.target_norm, self.window_norm = nn.BatchNorm2d(WIDTH), nn.BatchNorm2d(WIDTH)
        self.key = nn.Conv2d(WIDTH, KEY_WIDTH, 1)
        self.gain = nn.Linear(WIDTH, WIDTH)
        places = 0.3 * torch.randn(TARGET_GRID**2, PLACE_WIDTH)
        places[:, :2] = 6 * cell_centres(TARGET_GRID).T - 3
        self.places = nn.Parameter(places)  # what a match says of where on the target a cell lies
        self.mix = nn.Sequential(_block(WIDTH + PLACE_WIDTH + 4, WIDTH, 1), _block(WIDTH, 48))
        self.context = nn.Sequential(_block(48, 80, stride=2), _block(80, 80), _block(80, 80, dilation=2))
        self.narrow = nn.Conv2d(80, 48, 1)
        self.votes = nn.Sequential(_block(48, 48), nn.Conv2d(48, 9, 1))
        self.judge = nn.Sequential(nn.Linear(80, 64), nn.ReLU(), nn.Linear(64, 1))
        self.register_buffer("centres", cell_centres(GRID), persistent=False)

    def _embed(self, levels: Sequence[Tensor], windows: Tensor, grid: int) -> Tensor:
        """[B * K, WIDTH, grid, grid]"""
        pooled = [pool(level, windows / stride, grid) for level, stride in zip(levels, self.strides, strict=True)]
        return self.embed(torch.cat(pooled, -1).flatten(0, 1).permute(0, 3, 1, 2))

    def describe(self, levels: Sequence[Tensor], box: Tensor) -> Tensor:
        """box: [B, 4]. The target as one vector, [B, D]: the keys of its cells, then a gain for each channel."""
        embedded = self.target_norm(self._embed(levels, box[:, None], TARGET_GRID)).relu()
        keys = functional.normalize(self.key(embedded), eps=1e-3)
        return torch.cat([keys.flatten(1), 2 * self.gain(embedded.mean((2, 3))).sigmoid()], 1)

    def estimate(self, levels: Sequence[Tensor], targets: Tensor, boxes: Tensor) -> Estimate:
        """targets: [B, K, D], one for each of the boxes, [B, K, 4]."""
        batch, count, _ = map(int, boxes.shape)
        windows, targets = window_around(boxes), targets.flatten(0, 1)
        embedded = self.window_norm(self._embed(levels, windows, GRID)).relu()
        queries = functional.normalize(self.key(embedded), eps=1e-3).flatten(2).transpose(1, 2)
        likeness = queries @ targets[:, :-WIDTH].reshape(batch * count, KEY_WIDTH, -1)  # [B * K, cells, target's cells]
        best, centres = likeness.amax(-1, keepdim=True), self.centres.T.expand(batch * count, -1, -1)
        places = (10 * likeness).softmax(-1) @ self.places * best
        cues = torch.cat([places, 3 * best, 3 * likeness.mean(-1, keepdim=True), 2 * centres - 1], -1)
        cues = cues.reshape(batch * count, GRID, GRID, -1).permute(0, 3, 1, 2)
        fine = self.mix(torch.cat([embedded * targets[:, -WIDTH:, None, None], cues], 1))
        coarse = self.context(fine)
        votes = self.votes(fine + functional.interpolate(self.narrow(coarse), scale_factor=2.0)).flatten(2)
        opinions = torch.cat([self.centres, self.centres]) + votes[:, 4:8] / 8  # left, top, right, bottom
        edges = (votes[:, :4].softmax(-1) * opinions).sum(-1).reshape(batch, count, 4)
        start, size = edges[..., :2], (edges[..., 2:] - edges[..., :2]).clamp(min=0.02)
        return Estimate(
            torch.cat([windows[..., :2] + start * windows[..., 2:], size * windows[..., 2:]], -1),
            self.judge(coarse.mean((2, 3))).reshape(batch, count),
            votes[:, 8].reshape(batch, count, GRID, GRID),
        )

    def refine(self, levels: Sequence[Tensor], target: Tensor, box: Tensor) -> tuple[Tensor, Tensor]:
        """One crop's box, [4], and a confidence from 0 to 1, [1]."""
        estimate = self.estimate(levels, target[None], box[None, None])
        return estimate.boxes.reshape(4), estimate.confidence.reshape(1).sigmoid()

"""DiMP's target filter: its first guess, and steepest descent in closed form.

Samples are [B, n, cells, C]; a filter is [B, C, taps]. Both directions of the correlation are matrix
products, because TensorRT cannot take a convolution's weights as an input in every precision.
"""

import math
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from networks.pooling import pool
from networks.trdimp.config import FILTER_SIDE, STRIDE

TAPS = FILTER_SIDE**2
TABLE_ENTRIES, TABLE_STEP = 100, 0.1  # cells between the entries of a table


def _shifts(side: int, like: Tensor) -> tuple[Tensor, Tensor]:
    """Ones that sum each tap's products into the scores that they belong to, first along rows and then down columns.

    They are [(column, tap row, tap column), (tap row, score column)] and [score row, (row, tap row)].
    """
    cells, taps, places = np.ogrid[:side, :FILTER_SIDE, : side + 1]
    line = cells - taps + FILTER_SIDE // 2 == places
    across = np.einsum("ctp,rs->crtsp", line, np.eye(FILTER_SIDE)).reshape(side * TAPS, -1)
    return like.new_tensor(across), like.new_tensor(line.reshape(-1, side + 1).T)


def correlate(samples: Tensor, weights: Tensor) -> Tensor:
    """[B, n, side + 1, side + 1]"""
    batch, count, cells, _ = map(int, samples.shape)
    across, down = _shifts(side := math.isqrt(cells), samples)
    rows = (samples.flatten(1, 2) @ weights).reshape(-1, side * TAPS) @ across
    return down @ rows.reshape(batch, count, -1, side + 1)


def _correlate_back(samples: Tensor, maps: Tensor) -> Tensor:
    """The transpose of `correlate`: from score maps to a filter."""
    batch, count, cells, _ = map(int, samples.shape)
    across, down = _shifts(side := math.isqrt(cells), samples)
    taps = (down.T @ maps).reshape(batch * count * side, -1) @ across.T
    return (taps.reshape(batch, -1, TAPS).transpose(1, 2) @ samples.flatten(1, 2)).transpose(1, 2)


def squared_distances(centres: Tensor, side: int) -> Tensor:
    """From centres [..., 2], in crop pixels, to each cell of a map: [..., side, side], in cells."""
    offsets = torch.arange(side, device=centres.device) - centres[..., None] / STRIDE
    squares = offsets * offsets
    return squares[..., 0, None, :] + squares[..., 1, :, None]


def gaussian(centres: Tensor, side: int, sigma: float) -> Tensor:
    return (squared_distances(centres, side) * (-0.5 / sigma**2)).exp()


class FilterInitialiser(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.filter_conv = nn.Conv2d(width, width, 3, padding=1)
        nn.init.dirac_(self.filter_conv.weight).data.mul_(0.2)  # a Siamese match, scaled to peak near 1
        self.filter_conv.bias.data.zero_()  # type: ignore[union-attr]

    def forward(self, samples: Tensor, boxes: Tensor) -> Tensor:
        """boxes: [B, n, 4]. The mean over the samples of the features in each box."""
        batch, count, cells, width = map(int, samples.shape)
        maps = samples.reshape(batch * count, math.isqrt(cells), -1, width).permute(0, 3, 1, 2)
        pooled = pool(self.filter_conv(maps).permute(0, 2, 3, 1), boxes.reshape(-1, 1, 4) / STRIDE, FILTER_SIDE)
        return pooled.reshape(batch, count, TAPS, width).mean(1).transpose(1, 2)


class Objective(NamedTuple):
    """What the filter is fitted to. All are [B, n, side + 1, side + 1]."""

    label: Tensor
    mask: Tensor  # near 0 on the background, where a negative score costs nothing
    weight: Tensor


class FilterOptimiser(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        distances = TABLE_STEP * torch.arange(TABLE_ENTRIES)
        self.log_step_length = nn.Parameter(torch.tensor([math.log(0.9)]))
        self.filter_reg = nn.Parameter(torch.tensor([0.1]))
        # Functions of a cell's distance from the target.
        self.label = nn.Parameter((-0.5 * (distances / 0.9) ** 2).exp())
        self.mask = nn.Parameter(3 * (2 - distances).tanh())
        self.weight = nn.Parameter(torch.ones(TABLE_ENTRIES))

    def objective(self, centres: Tensor, importance: Tensor, side: int) -> Objective:
        """centres: [B, n, 2] in crop pixels. importance: [B, n], summing to 1."""
        place = (squared_distances(centres, side + 1).sqrt() / TABLE_STEP).clamp(max=TABLE_ENTRIES - 1.0001)
        below, tables = place.floor(), torch.stack([self.label, self.mask, self.weight], 1)
        slopes = tables[1:] - tables[:-1]
        label, mask, weight = (tables[below.long()] + (place - below)[..., None] * slopes[below.long()]).unbind(-1)
        return Objective(label, mask.sigmoid(), weight * importance.sqrt()[..., None, None])

    def forward(self, weights: Tensor, samples: Tensor, objective: Objective) -> Tensor:
        """One step along the gradient, of the length that is best for the Gauss-Newton model."""
        decay = (self.filter_reg * self.filter_reg).clamp(min=1e-6)
        scores = correlate(samples, weights)
        slope = objective.weight * torch.where(scores > 0, 1.0, objective.mask)
        gradient = _correlate_back(samples, slope * (slope * scores - objective.weight * objective.label))
        gradient = gradient + decay * weights
        change = slope * correlate(samples, gradient)
        length = (gradient * gradient).sum((1, 2))
        step = length / ((change * change).sum((1, 2, 3)) + decay * length).clamp(min=1e-8)
        return weights - (self.log_step_length.exp() * step)[:, None, None] * gradient

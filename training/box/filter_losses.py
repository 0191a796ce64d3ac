"""The loss of TrDiMP's classifier: a filter is fitted on some views, and judged on others at each step of the fit."""

import math

import torch
from torch import Tensor

from networks.trdimp.filter import correlate, gaussian
from networks.trdimp.model import TrDiMP

UNROLLED_STEPS = 5
BACKGROUND_BELOW = 0.05
STRANGER_SHARE = 0.15  # of test views show another scene, so that a low score comes to mean "not here"


def _hinged_error(scores: Tensor, labels: Tensor) -> Tensor:
    return torch.where(labels < BACKGROUND_BELOW, scores.relu(), scores - labels).square().mean()


def filter_losses(network: TrDiMP, features: Tensor, boxes: Tensor) -> dict[str, Tensor]:
    """features: [B, views, cells, C]. The first half of the views are the templates."""
    count, side = features.shape[1] // 2, math.isqrt(features.shape[2])
    centres = boxes[..., :2] + boxes[..., 2:] / 2
    labels = gaussian(centres[:, count:], side + 1, network.config.target / 64)  # a quarter of the target, in cells
    templates, tests = features[:, :count], features[:, count:]
    if not network.config.published:
        stranger = torch.rand_like(labels[:, :, :1, :1]) < STRANGER_SHARE
        tests, labels = torch.where(stranger, tests.roll(1, 0), tests), labels * ~stranger
    memory = network.memorise(network.transformer.encode(templates), centres[:, :count])
    samples, tests = network.decode(torch.cat([templates, tests], 1), memory).float().split(count, 1)

    with torch.autocast(features.device.type, enabled=False):  # the step length is a ratio of tiny sums
        objective = network.optimiser.objective(
            centres[:, :count], torch.full_like(boxes[:, :count, 0], 1 / count), side
        )
        filters = [network.initialiser(samples, boxes[:, :count])]
        for _ in range(UNROLLED_STEPS):
            filters.append(network.optimiser(filters[-1], samples, objective))
        first, *middle, last = (_hinged_error(correlate(tests, each), labels) for each in filters)
    return {"first filter": 100 * first, "iterates": 400 * torch.stack(middle).mean(), "last filter": 100 * last}

"""The Siamese branches' loss: balanced cross-entropy on each branch's own response map."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from networks.siamdual.model import SiamDual

POSITIVE_WITHIN, NEGATIVE_BEYOND = 0.17, 0.3  # of the target's side
HARDEST = 8  # negatives also count by themselves, as a tracker is misled by the highest and not by the mean


def response_losses(network: SiamDual, branches: Sequence[Tensor], boxes: Tensor) -> dict[str, Tensor]:
    """Rows 2i and 2i + 1 show one target, and each is the other's template."""
    stride, side = network.stride, network.config.template // network.stride
    centres = (boxes[:, :2] + boxes[:, 2:] / 2) / stride
    starts = (centres - side / 2).round()
    other = torch.arange(len(boxes), device=boxes.device) ^ 1
    peaks = centres - (centres - starts)[other]  # where the other view's template starts when it lies on the target
    places = torch.arange(branches[0].shape[1] - side + 1, device=boxes.device)
    distance = torch.hypot(places - peaks[:, 0, None, None], places[:, None] - peaks[:, 1, None, None])
    distance = distance.flatten(1) * stride / network.config.target
    positive = (distance < POSITIVE_WITHIN) | (distance == distance.amin(1, keepdim=True))  # cells may be too far apart
    losses = {}
    for name, maps, response in zip(("appearance", "semantic"), branches, network.responses, strict=True):
        cuts = [each[y : y + side, x : x + side] for each, (x, y) in zip(maps, starts.long().tolist(), strict=True)]
        logits = response(maps, torch.stack(cuts)[other, None]).flatten(1).float()
        misses = functional.softplus(-logits[positive]).mean()
        alarms = functional.softplus(logits) * ((distance > NEGATIVE_BEYOND) & ~positive)
        losses[name] = (misses + alarms.mean() + alarms.topk(HARDEST).values.mean()) / 2
    return losses

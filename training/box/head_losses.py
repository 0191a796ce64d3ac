"""Losses of the two box heads. Levels and boxes hold pairs of views: rows 2i and 2i + 1 show the same target."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional
from torchvision.ops import box_convert, generalized_box_iou_loss

from networks.box_head import BoxHead, window_around
from networks.trdimp.iou_net import IouNet

STRANGER_SHARE = 0.2  # of guesses are given another target's description
STRANGER_WEIGHT = 0.25  # their boxes still count a little, so that the head copes when a target changes its looks
PROPOSALS, PROPOSAL_SIGMAS, TRUTH_SIGMA = 128, (0.05, 0.5), 0.05


def _other_view(rows: Tensor) -> Tensor:
    return rows.unflatten(0, (-1, 2)).flip(1).flatten(0, 1)


def _moved(boxes: Tensor, offsets: Tensor) -> Tensor:
    """Offsets are of the centre, in units of the size, and of the size's logarithm."""
    sizes = boxes[..., 2:] * offsets[..., 2:].exp()
    return torch.cat([boxes[..., :2] + boxes[..., 2:] * (0.5 + offsets[..., :2]) - sizes / 2, sizes], -1)


def _rough(boxes: Tensor, side: float) -> Tensor:
    """Boxes as a tracker would offer them: off in place and shape, and of the area that the crop was cut for.

    Were their scale drawn around the truth's, the head would read the answer off the map's own resolution.
    """
    noise = torch.randn_like(boxes) * (0.4 + 1.2 * torch.rand_like(boxes[..., :1]))
    true_side = boxes[..., 2:].prod(-1, keepdim=True).sqrt()
    shift = 0.13 * noise[..., :2] * true_side / boxes[..., 2:]
    scale, aspect = (side / true_side[..., 0]).log() + 0.02 * noise[..., 2], 0.14 * noise[..., 3]
    return _moved(boxes, torch.cat([shift, torch.stack([scale + aspect, scale - aspect], -1)], -1))


def _edge_head_losses(
    head: BoxHead, levels: Sequence[Tensor], boxes: Tensor, side: float, count: int
) -> dict[str, Tensor]:
    own = _other_view(head.describe(levels, boxes))[:, None]
    truth = boxes[:, None].expand(-1, count, -1)
    stranger = torch.rand_like(truth[..., :1]) < STRANGER_SHARE
    guesses = _rough(truth, side)
    estimate = head.estimate(levels, torch.where(stranger, own.roll(2, 0), own), guesses)

    found, wanted = (box_convert(each.float(), "xywh", "xyxy") for each in (estimate.boxes, truth))
    miss = generalized_box_iou_loss(found, wanted)
    distance = ((found - wanted).abs() / truth[..., 2:].repeat(1, 1, 2)).mean(-1)
    weight = torch.where(stranger[..., 0], STRANGER_WEIGHT, 1.0)
    windows = window_around(guesses)[..., None]
    cells = windows[:, :, :2] + head.centres * windows[:, :, 2:]  # [B, K, 2, cells]
    inside = ((cells > wanted[:, :, :2, None]) & (cells < wanted[:, :, 2:, None])).all(2).float()
    dense = functional.binary_cross_entropy_with_logits(estimate.inside.flatten(2), inside, reduction="none")
    overlap = (1 - miss.detach()).clamp(min=0) * ~stranger[..., 0]
    return {
        "overlap": 2 * (weight * miss).mean(),
        "edges": 2 * (weight * distance).mean(),
        "inside": (weight * dense.mean(-1)).mean(),
        "confidence": 0.5 * functional.binary_cross_entropy_with_logits(estimate.confidence, overlap),
    }


def _density(offsets: Tensor, sigma: float) -> Tensor:
    return (-0.5 * offsets.square().sum(-1) / sigma**2).exp() / (2 * math.pi * sigma**2) ** 2


def _iou_net_losses(head: IouNet, levels: Sequence[Tensor], boxes: Tensor) -> dict[str, Tensor]:
    """The KL divergence from a narrow Gaussian on the true box, by importance sampling."""
    sigmas = boxes.new_tensor(PROPOSAL_SIGMAS).repeat(PROPOSALS // 2)[:, None]
    offsets = sigmas * torch.randn(len(boxes), PROPOSALS, 4, device=boxes.device)
    drawn = (_density(offsets, PROPOSAL_SIGMAS[0]) + _density(offsets, PROPOSAL_SIGMAS[1])) / 2
    maps = head.modulate(levels, _other_view(head.describe(levels, boxes)))
    scores = head.score(maps, _moved(boxes[:, None], offsets)).float()
    partition = (scores - drawn.log()).logsumexp(1) - math.log(PROPOSALS)
    return {"box": 0.01 * (partition - (scores * _density(offsets, TRUTH_SIGMA) / drawn).mean(1)).mean()}


def head_losses(
    head: BoxHead | IouNet, levels: Sequence[Tensor], boxes: Tensor, side: float, guesses: int = 2
) -> dict[str, Tensor]:
    """`side` is a target's nominal side. The one-pass head is tried on `guesses` rough boxes in each view."""
    if isinstance(head, IouNet):
        return _iou_net_losses(head, levels, boxes)
    return _edge_head_losses(head, levels, boxes, side, guesses)

"""DSDDN's matching and losses. Bracketed numbers are the paper's equations."""

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import generalized_box_iou, generalized_box_iou_loss, sigmoid_focal_loss

from networks.dsddn.heads import EMBEDDING_WIDTH, MASK_SIDE, resampling_matrix

NO_OBJECT_WEIGHT = 0.1
FOCAL_WEIGHT = 4.0
MOST_VECTORS = 16384  # beyond this instances share vectors, so that memory does not grow with the dataset
_ABSENT = 20.0  # minus this is the logit of a mask outside its window


def dice_loss(predicted: Tensor, truth: Tensor) -> Tensor:
    """1 - DICE over the last two axes, which broadcast. Squares keep it valid for signed maps."""
    overlap = (predicted * truth).sum((-2, -1))
    return 1 - (2 * overlap + 1) / (predicted.square().sum((-2, -1)) + truth.square().sum((-2, -1)) + 1)


@torch.no_grad()
def match(
    class_scores: Tensor, masks: Tensor, boxes: Tensor, true_masks: Tensor, true_boxes: Tensor
) -> tuple[Tensor, Tensor]:
    """[10] Hungarian matching: indices of queries and of their objects. class_scores are [queries, objects].

    Masks at stride 32 cannot tell small objects apart, so the boxes (corners, from 0 to 1) add to the cost.
    """
    cost = dice_loss(masks[:, None], true_masks) - class_scores
    cost += 5 * torch.cdist(boxes, true_boxes, p=1) - 2 * generalized_box_iou(boxes, true_boxes)
    queries, objects = linear_sum_assignment(cost.nan_to_num().cpu().numpy())
    return torch.as_tensor(queries, device=cost.device), torch.as_tensor(objects, device=cost.device)


def class_loss(logits: Tensor, classes: Tensor) -> Tensor:
    """[11, 12] Cross-entropy of matched queries, and of the rest against the last class, "no object"."""
    weights = logits.new_ones(logits.shape[-1])
    weights[-1] = NO_OBJECT_WEIGHT
    return functional.cross_entropy(logits, classes, weights)


def box_loss(boxes: Tensor, truth: Tensor) -> Tensor:
    """Deformable DETR's, on which the paper builds. Boxes are corners, from 0 to 1."""
    return (5 * (boxes - truth).abs().sum(-1) + 2 * generalized_box_iou_loss(boxes, truth)).mean()


def compete(logits: Tensor, windows: Tensor) -> Tensor:
    """[13] One frame's logits [N, side, side], changed so that a sigmoid gives the softmax over queries and nothing."""
    count = len(windows)
    starts = (windows[:, None, :2] - windows[:, :2]) / windows[:, 2:] * MASK_SIDE  # [i, j, 2]: window i in j's cells
    lengths = windows[:, None, 2:] / windows[:, 2:] * MASK_SIDE
    across, down = (
        resampling_matrix(starts[..., axis].flatten(), lengths[..., axis].flatten(), MASK_SIDE, MASK_SIDE).unflatten(
            0, (count, count)
        )
        for axis in (0, 1)
    )
    rivals = down @ (logits + _ABSENT) @ across.transpose(-1, -2) - _ABSENT
    # A query is not its own rival, so its place holds the background's logit, zero.
    return logits - (rivals * (1 - torch.eye(count, device=logits.device))[..., None, None]).logsumexp(1)


def mask_loss(logits: Tensor, truth: Tensor) -> Tensor:
    """[11] Dice and focal loss. The truth is averaged down to the logits' size."""
    truth = functional.adaptive_avg_pool2d(truth, (logits.shape[-2], logits.shape[-1]))
    focal = sigmoid_focal_loss(logits, truth, alpha=-1, reduction="mean")
    return dice_loss(logits.sigmoid(), truth).mean() + FOCAL_WEIGHT * focal


class TrackLoss(nn.Module):
    """[14 to 16] Focal loss of each embedding against one learned vector per training instance."""

    def __init__(self, instances: int) -> None:
        super().__init__()
        self.vectors = nn.Parameter(torch.zeros(min(instances, MOST_VECTORS), EMBEDDING_WIDTH))

    def forward(self, embeddings: Tensor, instances: Tensor) -> Tensor:
        vectors, own = functional.normalize(self.vectors, eps=0.1), instances % len(self.vectors)
        truth = functional.one_hot(own, len(vectors)).float()
        # An instance comes up rarely. Pushed away by all others in between, its vector would be noise by then.
        cosines = torch.where(
            truth > 0, (embeddings * vectors[own]).sum(1, keepdim=True), embeddings @ vectors.detach().T
        )
        return sigmoid_focal_loss(12 * cosines - 9, truth, alpha=0.25, gamma=2).sum(1).mean()


def gate_loss(similarity: Tensor, iou: Tensor, scale: float = 0.02) -> Tensor:
    """[7, 8] `scale` is the paper's second lambda."""
    return torch.maximum(scale * similarity, (similarity - iou).abs()).square().mean()


def offset_loss(offset: Tensor, score_map: Tensor, truth: Tensor) -> Tensor:
    """[6]"""
    offset = functional.interpolate(offset[:, None], size=truth.shape[1:], mode="bilinear")[:, 0]
    return dice_loss(offset, truth - score_map).mean()

"""The mask and track heads. They run for chosen queries only, in a window around each one's box."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from networks.attention import MLP
from networks.dsddn.backbone import PYRAMID_CHANNELS
from networks.dsddn.config import WIDTH
from networks.resnet import STAGE_STRIDES

MASK_SIDE = 64
PIXEL_WIDTH = 64  # channels of DTE's memory as the mask head reads it
SIMILARITY_GROUPS = 4
EMBEDDING_WIDTH = 64
WINDOW_SCALE, WINDOW_MARGIN = 1.2, 8.0  # a window is its box times this, plus these pixels


class Instances(NamedTuple):
    logits: Tensor  # [N, MASK_SIDE, MASK_SIDE], inside each window
    embeddings: Tensor  # [N, EMBEDDING_WIDTH], of unit length
    drafts: tuple[Tensor, Tensor]  # earlier logits at a quarter and a half of the side, for deep supervision


def box_windows(boxes: Tensor, height: int, width: int) -> Tensor:
    """Centre-and-size boxes from 0 to 1, to windows [..., 4] of left, top, width and height in pixels."""
    boxes = boxes * boxes.new_tensor([width, height, width, height])
    sizes = boxes[..., 2:] * WINDOW_SCALE + WINDOW_MARGIN
    return torch.cat([boxes[..., :2] - sizes / 2, sizes], -1)


def resampling_matrix(start: Tensor, length: Tensor, side: int, cells: int) -> Tensor:
    """[N, side, cells]: resamples a stretch of an axis, given in cells, to `side` samples.

    Linear interpolation, widened to an average where samples lie more than a cell apart.
    """
    step = (length / side)[:, None, None]
    centres = start[:, None, None] + step * (torch.arange(side).to(start)[:, None] + 0.5)
    reach = step.clamp(min=1)
    return (1 - (centres - (torch.arange(cells).to(start) + 0.5)).abs() / reach).relu() / reach


def crop_windows(features: Tensor, windows: Tensor, side: int, stride: int) -> Tensor:
    """One frame's [..., rows, columns, C] to [N, side, side, C], without GridSample, which is unsafe in TensorRT."""
    rows, columns, channels = map(int, features.shape[-3:])
    # A strided convolution centres cell i on pixel i * stride, not in the middle of its block.
    left, top = ((windows[:, axis] - 0.5) / stride + 0.5 for axis in (0, 1))
    down = resampling_matrix(top, windows[:, 3] / stride, side, rows)
    across = resampling_matrix(left, windows[:, 2] / stride, side, columns)
    strips = down.reshape(-1, rows) @ features.reshape(rows, columns * channels)
    return across[:, None] @ strips.reshape(-1, side, columns, channels)


def crop_pyramid(fine: Tensor, middle: Tensor, coarse: Tensor, pixels: Tensor, windows: Tensor) -> list[Tensor]:
    sides = (MASK_SIDE, MASK_SIDE // 2, MASK_SIDE // 4, MASK_SIDE // 4)
    levels = zip((fine, middle, coarse, pixels), sides, STAGE_STRIDES, strict=True)
    return [crop_windows(level, windows, side, stride) for level, side, stride in levels]


def _block(inputs: int, outputs: int, kernel: int = 3, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    padding = dilation * (kernel // 2)
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, padding, dilation, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU())


def _double(features: Tensor) -> Tensor:
    return functional.interpolate(features, scale_factor=2.0, mode="bilinear")


def _planes(crop: Tensor) -> Tensor:
    return crop.permute(0, 3, 1, 2)


def _weighted_mean(crop: Tensor, weights: Tensor) -> Tensor:
    """crop [N, side, side, C] and weights [N, 1, side, side] to [N, 1, C]."""
    weights = weights.flatten(2)
    return weights / (weights.sum(-1, keepdim=True) + 1) @ crop.flatten(1, 2)


def _contrast(crop: Tensor, draft: Tensor) -> tuple[Tensor, Tensor]:
    """How much more each pixel resembles the draft mask's inside than its outside, and the inside's mean feature.

    On whitened features this is a linear discriminant fitted to the one object, so it holds for unseen classes.
    """
    share = _double(draft.detach()).sigmoid()
    inside, outside = _weighted_mean(crop, share), _weighted_mean(crop, 1 - share)
    direction = inside - outside
    direction = direction / ((direction * direction).sum(-1, keepdim=True) + 1)
    midpoint = (direction * (inside + outside)).sum(-1, keepdim=True) / 2
    scores = crop.flatten(1, 2) @ direction.transpose(1, 2) - midpoint
    return scores.reshape(share.shape), inside[:, 0]


class InstanceHeads(nn.Module):
    """Equation 13's product of M_f and pixel features f, where a small U-Net decodes f inside the window."""

    coordinates: Tensor

    def __init__(self) -> None:
        super().__init__()
        fine, middle, coarse = PYRAMID_CHANNELS
        self.drop = nn.Dropout2d(0.1)
        self.middle_in = _block(middle, 48, 1)
        self.middle_down = _block(48, 48, stride=2)
        self.coarse_in = nn.Sequential(_block(48 + coarse + PIXEL_WIDTH + SIMILARITY_GROUPS + 2, 64, 1), _block(64, 64))
        self.coarse_down = _block(64, 96, stride=2)
        self.condition = nn.Sequential(nn.Dropout(0.2), nn.Linear(WIDTH, 96))
        self.context = nn.Sequential(_block(96, 96), _block(96, 96, dilation=2), _block(96, 64, 1))
        self.coarse_out = _block(64, 64)
        self.coarse_up, self.coarse_draft = _block(64, 48, 1), nn.Conv2d(64, 1, 1)
        self.middle_contrast = nn.Conv2d(1, 48, 1)
        self.middle_out = nn.Sequential(_block(48, 48), _block(48, 32))
        self.middle_up, self.middle_draft = _block(32, 16, 1), nn.Conv2d(32, 1, 1)
        self.fine_in, self.fine_contrast = _block(fine, 16, 1), nn.Conv2d(1, 16, 1)
        self.fine_out = nn.Sequential(_block(16, 16), _block(16, 16))
        self.kernel = nn.Sequential(MLP(WIDTH, 64, 16), nn.BatchNorm1d(16))  # M_f
        self.product_norm = nn.BatchNorm2d(1)
        self.embed = MLP(WIDTH + fine + middle, 256, EMBEDDING_WIDTH)
        # M_f starts nearly the same for every query, which is an ordinary 1 x 1 convolution.
        nn.init.constant_(self.kernel.get_parameter("1.weight"), 0.02)
        nn.init.normal_(self.kernel.get_parameter("1.bias"), std=0.5)
        nn.init.constant_(self.product_norm.weight, 1.0)
        axis = torch.linspace(-1, 1, MASK_SIDE // 4)
        self.register_buffer(
            "coordinates", torch.stack(torch.meshgrid(axis, axis, indexing="xy"), -1), persistent=False
        )

    def forward(self, crops: list[Tensor], queries: Tensor, coarse_kernels: Tensor) -> Instances:
        """crops: from `crop_pyramid`; queries [N, WIDTH] are DTD's; coarse_kernels are [N, PIXEL_WIDTH]."""
        fine, middle, coarse, pixels = crops
        similarity = (pixels * coarse_kernels[:, None, None]).unflatten(-1, (SIMILARITY_GROUPS, -1)).mean(-1)
        cues = torch.cat([pixels, similarity, self.coordinates.expand(int(queries.shape[0]), -1, -1, -1)], -1)
        half = self.middle_in(self.drop(_planes(middle)))
        quarter = self.coarse_in(torch.cat([self.middle_down(half), self.drop(_planes(coarse)), _planes(cues)], 1))
        eighth = self.context(self.coarse_down(quarter) + self.condition(queries)[:, :, None, None])
        quarter = self.coarse_out(quarter + _double(eighth))
        first_draft = self.coarse_draft(quarter)

        contrast, middle_look = _contrast(middle, first_draft)
        half = self.middle_out(half + _double(self.coarse_up(quarter)) + self.middle_contrast(contrast))
        second_draft = self.middle_draft(half)

        contrast, fine_look = _contrast(fine, second_draft)
        full = self.fine_out(self.fine_in(_planes(fine)) + _double(self.middle_up(half)) + self.fine_contrast(contrast))
        product = (full * self.kernel(queries)[:, :, None, None]).sum(1, keepdim=True)
        logits = self.product_norm(product) + _double(second_draft)

        embeddings = functional.normalize(self.embed(torch.cat([queries, fine_look, middle_look], -1)), eps=1e-3)
        return Instances(logits[:, 0], embeddings, (first_draft[:, 0], second_draft[:, 0]))

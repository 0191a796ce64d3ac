"""From camera bytes to a trunk's input."""

from collections.abc import Sequence

import torch
from torch import Tensor

IMAGENET_MEAN, IMAGENET_DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def standardise(
    image: Tensor, mean: Sequence[float] = IMAGENET_MEAN, deviation: Sequence[float] = IMAGENET_DEVIATION
) -> Tensor:
    """[B, H, W, 3] RGB uint8 to [B, 3, H, W]. The cast comes first because TensorRT can do nothing else with uint8."""
    batch, height, width, _ = map(int, image.shape)
    # Whole rows at a time: ONNX Runtime is twenty times slower at broadcasting over an axis of three.
    shift = torch.tensor([255 * each for each in mean] * width, device=image.device)
    scale = torch.tensor([1 / 255 / each for each in deviation] * width, device=image.device)
    rows = (image.float().flatten(2) - shift) * scale
    return rows.reshape(batch, height, width, 3).permute(0, 3, 1, 2)

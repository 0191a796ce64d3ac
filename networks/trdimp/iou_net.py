"""IoU-Net, which scores boxes, and the ascent on its score. The gradient is written out, so no autograd is needed.

Levels are ResNet's layer2 and layer3, [B, rows, columns, C]. Boxes are x, y, width and height in crop pixels.
"""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from networks.pooling import cut_bins, pool, weigh

WIDTH = 256
STRIDES, BINS = (8, 16), (5, 3)
PROPOSALS, AVERAGED, STEPS, STEP_LENGTH = 10, 3, 10, 2.5e-3
THINNEST = 6.0  # a refined box with this aspect ratio is discarded


def _block(inputs: int, outputs: int, size: int = 3, padding: int = 1) -> nn.Sequential:
    return nn.Sequential(nn.Conv2d(inputs, outputs, size, padding=padding), nn.BatchNorm2d(outputs), nn.ReLU())


def _apply(layers: nn.Module, maps: Tensor) -> Tensor:
    return layers(maps.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)


class _Readout(nn.Module):
    def __init__(self, bins: int) -> None:
        super().__init__()
        self.linear, self.bn = nn.Linear(WIDTH * bins**2, WIDTH), nn.BatchNorm1d(WIDTH)

    def forward(self, pooled: Tensor) -> Tensor:
        """[B, K, bins, bins, C] to [B * K, WIDTH]"""
        return self.bn(self.linear(pooled.flatten(0, 1).permute(0, 3, 1, 2).flatten(1))).relu()

    def backward(self, slope: Tensor, hidden: Tensor, bins: int) -> Tensor:
        """From the score's slope by `hidden` to its slope by the pooled features, [B * K, bins, bins, C]."""
        slope = slope * self.bn.weight / (self.bn.get_buffer("running_var") + self.bn.eps).sqrt()
        return (((hidden > 0) * slope) @ self.linear.weight).reshape(-1, WIDTH, bins, bins).permute(0, 2, 3, 1)


class IouNet(nn.Module):
    """Layers have the names of the authors' checkpoint: `r` is for the reference frame and `t` for the tested one."""

    jitter: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.conv3_1r, self.fc3_1r, self.conv4_1r = _block(512, 128), _block(128, WIDTH, 3, 0), _block(1024, WIDTH)
        self.fc34_3r, self.fc34_4r = _block(2 * WIDTH, WIDTH, 1, 0), _block(2 * WIDTH, WIDTH, 1, 0)
        self.conv3_1t, self.conv3_2t = _block(512, WIDTH), _block(WIDTH, WIDTH)
        self.conv4_1t, self.conv4_2t = _block(1024, WIDTH), _block(WIDTH, WIDTH)
        self.fc3_rt, self.fc4_rt = _Readout(BINS[0]), _Readout(BINS[1])
        self.iou_predictor = nn.Linear(2 * WIDTH, 1)
        spread = 2 * torch.rand(PROPOSALS, 4, generator=torch.Generator().manual_seed(0)) - 1
        spread[0] = 0
        self.register_buffer("jitter", spread * torch.tensor([0.05, 0.05, 0.25, 0.25]), persistent=False)

    def describe(self, levels: Sequence[Tensor], box: Tensor) -> Tensor:
        """box: [B, 4]. A gain for each channel of both levels, [B, 2 * WIDTH]."""
        fine = _apply(self.fc3_1r, pool(_apply(self.conv3_1r, levels[0]), box[:, None] / STRIDES[0], 3)[:, 0])
        coarse = pool(_apply(self.conv4_1r, levels[1]), box[:, None] / STRIDES[1], 1)[:, 0]
        both = torch.cat([fine, coarse], -1)
        return torch.cat([_apply(self.fc34_3r, both), _apply(self.fc34_4r, both)], -1).flatten(1)

    def modulate(self, levels: Sequence[Tensor], target: Tensor) -> list[Tensor]:
        fine = _apply(self.conv3_2t, _apply(self.conv3_1t, levels[0]))
        coarse = _apply(self.conv4_2t, _apply(self.conv4_1t, levels[1]))
        return [fine * target[:, None, None, :WIDTH], coarse * target[:, None, None, WIDTH:]]

    def _hidden(self, maps: Sequence[Tensor], boxes: Tensor) -> list[Tensor]:
        parts = zip((self.fc3_rt, self.fc4_rt), maps, STRIDES, BINS, strict=True)
        return [readout(pool(level, boxes / stride, bins)) for readout, level, stride, bins in parts]

    def score(self, maps: Sequence[Tensor], boxes: Tensor) -> Tensor:
        """boxes: [B, K, 4]. Their log-densities, [B, K]."""
        return self.iou_predictor(torch.cat(self._hidden(maps, boxes), 1)).reshape(boxes.shape[:2])

    def score_with_gradient(self, maps: Sequence[Tensor], boxes: Tensor) -> tuple[Tensor, Tensor]:
        """For one crop's boxes, [K, 4]: their scores, and each score's derivative by its box."""
        hidden, gradients = self._hidden(maps, boxes[None]), []
        for index, readout in enumerate((self.fc3_rt, self.fc4_rt)):
            slope = self.iou_predictor.weight[:, index * WIDTH : (index + 1) * WIDTH]
            slope = readout.backward(slope, hidden[index], BINS[index])
            down, across = cut_bins(maps[index], boxes[None] / STRIDES[index], BINS[index])
            (by_y, by_height), (by_x, by_width) = down.slopes(), across.slopes()
            rows, columns = down.weights(), across.weights()
            pairs = ((rows, by_x), (by_y, columns), (rows, by_width), (by_height, columns))
            changes = [(weigh(maps[index], *pair)[0] * slope).sum((1, 2, 3)) for pair in pairs]
            gradients.append(torch.stack(changes, 1) / STRIDES[index])
        return self.iou_predictor(torch.cat(hidden, 1))[:, 0], gradients[0] + gradients[1]

    def refine(self, levels: Sequence[Tensor], target: Tensor, box: Tensor) -> tuple[Tensor, Tensor]:
        """One crop's box, [4], and a confidence, [1]. A log-density says nothing of presence, so that is always 1."""
        maps, first_size = self.modulate(levels, target), box[2:]
        offsets = self.jitter * (box[2] * box[3]).sqrt()
        centres = box[:2] + first_size / 2 + offsets[:, :2]
        sizes = torch.maximum(first_size + offsets[:, 2:], first_size.amin() / 3)
        for _ in range(STEPS):  # on the centre in units of the first size, and on the size's logarithm
            scores, gradient = self.score_with_gradient(maps, torch.cat([centres - sizes / 2, sizes], 1))
            centres = centres + STEP_LENGTH * first_size * first_size * gradient[:, :2]
            sizes = sizes * (STEP_LENGTH * sizes * (gradient[:, 2:] - gradient[:, :2] / 2)).exp()
        plausible = (sizes.amax(1) < THINNEST * sizes.amin(1)).float()
        rank = ((scores[None] > scores[:, None]) * plausible).sum(1)
        chosen = (plausible * (rank < AVERAGED))[:, None]
        total, count = (chosen * torch.cat([centres - sizes / 2, sizes], 1)).sum(0), chosen.sum(0)
        return torch.where(count > 0, total / count.clamp(min=1), box), (count + 1).clamp(max=1)

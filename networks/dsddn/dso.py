"""The dynamic sampling optimizer's learned parts: the reuse gate and the offset map."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class DSO(nn.Module):
    """Judges, at a small fraction of the backbone's cost, whether a reference frame's masks still fit this frame."""

    def __init__(self) -> None:
        super().__init__()
        self.shallow = nn.Sequential(nn.Conv2d(3, 8, 3, 2, 1), nn.ReLU())
        self.mix = nn.Sequential(nn.Conv2d(8 + 8 + 2, 16, 3, padding=1), nn.ReLU())
        self.gate = nn.Sequential(
            nn.MaxPool2d(2),
            nn.Conv2d(16, 16, 3, padding=1),
            nn.ReLU(),
            nn.MaxPool2d(2),
            nn.Conv2d(16, 16, 3, padding=1),
        )
        self.verdict = nn.Linear(16 + 1, 1)
        self.offset = nn.Sequential(
            nn.Conv2d(16, 8, 3, padding=2, dilation=2), nn.ReLU(), nn.Conv2d(8, 1, 3, padding=1)
        )
        nn.init.zeros_(self.verdict.weight)  # untrained, P_gate is 0.5, which reuses nothing that moved
        nn.init.zeros_(self.verdict.bias)

    def forward(self, reference: Tensor, current: Tensor, score_map: Tensor) -> tuple[Tensor, Tensor]:
        """reference, current: [B, h, w, 3] uint8 thumbnails; score_map: S_{t-1} [B, h, w], 0 to 1 over all objects.

        Returns P_gate [B] and the offset map [B, h / 2, w / 2], to be enlarged and added to the score map.
        """
        before, after = (self.shallow(image.float().permute(0, 3, 1, 2) / 64 - 2) for image in (reference, current))
        difference = after - before  # D_t
        scores = functional.avg_pool2d(score_map[:, None], 3, 2, 1)
        near = functional.max_pool2d(scores, 3, 1, 1)
        features = self.mix(torch.cat([difference, difference.abs(), scores, near], 1))

        # IoU is a ratio to the objects' area, so the gate's cells are averaged over the objects, not over the frame.
        cells = functional.max_pool2d(near, 4) + 1e-3
        pooled = (self.gate(features).relu() * cells).mean((2, 3)) / cells.mean((2, 3))
        size = (scores.mean((2, 3)) + 1e-3).log() / 4
        similarity = self.verdict(torch.cat([pooled, size], 1)).sigmoid()[:, 0]
        return similarity, self.offset(features).tanh()[:, 0]

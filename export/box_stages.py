"""What the box trackers' exports share: the box head's two graphs, and the choice of weights."""

from collections.abc import Sequence
from pathlib import Path

from torch import Tensor, nn

from export.exportable import Graph, unbatched
from networks.box_head import BoxHead
from networks.box_loading import BoxNetwork, load_box_network
from networks.checkpoint import Loaded
from networks.trdimp.iou_net import IouNet
from runtime.box.matcher import BOX_LEVELS
from runtime.errors import InputError

CLASSES = ["target"]


class _HeadStage(nn.Module):
    def __init__(self, head: BoxHead | IouNet) -> None:
        super().__init__()
        self.head = head


class _Describe(_HeadStage):
    def forward(self, box: Tensor, coarse: Tensor, middle: Tensor, fine: Tensor | None = None) -> dict[str, Tensor]:
        return {"target": self.head.describe(_levels(fine, middle, coarse), box[None])[0]}


class _Refine(_HeadStage):
    def forward(
        self, target: Tensor, box: Tensor, coarse: Tensor, middle: Tensor, fine: Tensor | None = None
    ) -> dict[str, Tensor]:
        refined, confidence = self.head.refine(_levels(fine, middle, coarse), target, box)
        return {"refined": refined, "confidence": confidence}


def _levels(*given: Tensor | None) -> list[Tensor]:
    return [level[None] for level in given if level is not None]


def name_levels(levels: Sequence[Tensor]) -> dict[str, Tensor]:
    return dict(zip(BOX_LEVELS[-len(levels) :], map(unbatched, levels), strict=True))


def head_graphs(head: BoxHead | IouNet) -> dict[str, Graph]:
    return {
        "describe": Graph(_Describe(head), coordinates=("box",)),
        # IoU-Net's ascent differences nearly equal sums, which FP16 cannot tell apart.
        "refine": Graph(_Refine(head), coordinates=("box", "refined"), half=isinstance(head, BoxHead)),
    }


def load_weights(
    model: str, preset: str | None, checkpoint: Path | None, classes: Sequence[str] | None, size: tuple[int, int] | None
) -> Loaded[BoxNetwork]:
    if classes or size:
        raise InputError(
            f"--class-names and --size are for dsddn. {model} has no classes, and its preset sets its crop."
        )
    loaded = load_box_network(model, preset, checkpoint)
    loaded.network.requires_grad_(False)
    return loaded

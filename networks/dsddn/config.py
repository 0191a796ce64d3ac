"""The sizes that tell one DSDDN preset from another."""

from dataclasses import dataclass, replace

from runtime.errors import InputError

SMALLEST_SIDE, LARGEST_SIDE = 96, 1920
WIDTH = 256
HEADS = 8
QUERIES = 100
MEMORY = 10  # past frames in the longest span


@dataclass(frozen=True)
class Config:
    resnet_depth: int
    frozen_detr: bool  # the backbone, dense encoder and STD are DETR's, and are not trained
    dense_layers: int  # DFETE is these layers, then the deformable ones
    deformable_layers: int
    std_layers: int
    spatial_hidden: int  # feed-forward width of the dense layers and STD
    dte_layers: int
    cate_top_k: tuple[int, ...]  # one per CATE layer
    dtd_layers: int
    deformable_hidden: int  # feed-forward width of every other layer
    deformable_heads: int
    temporal_points: int


_PAPER = Config(
    resnet_depth=50,
    frozen_detr=False,
    dense_layers=0,
    deformable_layers=6,
    std_layers=6,
    spatial_hidden=1024,
    dte_layers=3,
    cate_top_k=(80, 50, 30),
    dtd_layers=3,
    deformable_hidden=1024,
    deformable_heads=8,
    temporal_points=4,
)

PRESETS = {
    "edge": Config(
        resnet_depth=50,
        frozen_detr=True,
        dense_layers=6,
        deformable_layers=1,
        std_layers=6,
        spatial_hidden=2048,
        dte_layers=1,
        cate_top_k=(30,),
        dtd_layers=1,
        deformable_hidden=256,
        deformable_heads=4,
        temporal_points=2,
    ),
    "paper": _PAPER,
    "paper-r101": replace(_PAPER, resnet_depth=101),
}


def check_size(size: tuple[int, int]) -> None:
    if not all(SMALLEST_SIDE <= side <= LARGEST_SIDE and side % 4 == 0 for side in size):
        raise InputError(f"--size sides must be multiples of 4 from {SMALLEST_SIDE} to {LARGEST_SIDE}, not {size}.")

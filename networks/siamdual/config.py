"""The sizes of each preset."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Config:
    depth: int  # VGG-16's convolutions in each branch
    shared: int  # how many of them are frozen and serve both branches
    appearance_width: int | None  # of the appearance branch's own layers; None is VGG's
    crop: int  # the search crop's side, in pixels
    template: int
    target: int  # the side in those crops of a square with the target's area
    key_stride: int  # position attention looks at one cell in this many, each way
    box_head: bool
    attention: bool = True


_EDGE = Config(depth=7, shared=6, appearance_width=64, crop=104, template=40, target=28, key_stride=2, box_head=True)
PRESETS = {
    "edge": _EDGE,
    "edge-plain": replace(_EDGE, attention=False),  # for the paper's ablation
    "paper": Config(10, 0, None, crop=255, template=127, target=64, key_stride=1, box_head=False),
}

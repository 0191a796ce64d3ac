"""The sizes of each preset."""

from dataclasses import dataclass, replace

STRIDE = 16
FILTER_SIDE = 4


@dataclass(frozen=True)
class Config:
    published: bool  # ResNet-50 and IoU-Net, in place of MobileNet and the one-pass box head
    crop: int  # the search crop's side, in pixels
    target: int  # the side in that crop of a square with the target's area
    width: int
    key_width: int
    memory: int  # templates in the transformer's memory
    samples: int  # decoded frames that the filter is fitted to
    views: int  # crops made of the first frame
    mask_sigma: float  # cells
    transformer: bool = True


_EDGE = Config(False, crop=224, target=50, width=96, key_width=32, memory=3, samples=24, views=6, mask_sigma=1.5)
PRESETS = {
    "edge": _EDGE,
    "edge-plain": replace(_EDGE, transformer=False),  # for the paper's ablation
    "paper": Config(
        True, crop=352, target=59, width=512, key_width=128, memory=20, samples=50, views=13, mask_sigma=2.2
    ),
}

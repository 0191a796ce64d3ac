"""A start for classes that the network does not know: the weights of those that it takes their objects for."""

from collections import defaultdict
from collections.abc import Collection
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torchvision.ops import box_convert, box_iou, masks_to_boxes

from footage.shelf import Shelf
from training.dsddn.examples import Example

MOST_CLIPS = 400
FITTING_IOU = 0.5


@torch.no_grad()
def borrow_weights(
    new: nn.Linear, old: nn.Linear, unknown: Collection[int], examples: Shelf[Example], clips: Shelf[tuple[Path, int]]
) -> None:
    """Sets the `unknown` rows of a classifier. From the mean of all classes, a short run would find no object."""
    votes: dict[int, Tensor | int] = defaultdict(int)
    for number in np.unique(np.linspace(0, len(clips) - 1, MOST_CLIPS).astype(int)):
        file, index = clips[number]
        clip = {name: tensor[0].to(old.weight.device) for name, tensor in load_file(file).items()}
        labels, present = clip["labels"], [each for each in clip["labels"].unique().tolist() if each]
        boxes = box_convert(clip["boxes"].float(), "cxcywh", "xyxy") * old.bias.new_tensor(labels.shape[::-1] * 2)
        opinions = old(clip["queries"].float()).softmax(-1)[:, :-1]  # [queries, old classes]
        for label in present:
            fitting = box_iou(boxes, masks_to_boxes(labels[None] == label))[:, 0] > FITTING_IOU
            votes[examples[index].classes[label - 1]] += opinions[fitting].sum(0)
    for row in unknown:
        if isinstance(vote := votes[row], Tensor) and vote.any():
            shares = vote / vote.sum()
            new.weight[row], new.bias[row] = shares @ old.weight[:-1], shares @ old.bias[:-1]

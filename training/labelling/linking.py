"""Joins the objects of single frames into instances that last through a video."""

from collections.abc import Sequence

import numpy as np
from pycocotools import mask as coco_mask
from scipy.optimize import linear_sum_assignment

from footage.scenes import Instance
from training.labelling.journal import Objects

PATIENCE = 3  # labelled frames that an object may go unseen
SAME_ABOVE = 0.1  # box IoU


def link(frames: Sequence[Objects]) -> list[Instance]:
    instances: list[Instance] = []
    last: list[tuple[int, np.ndarray]] = []  # when and where each instance was last seen
    for index, objects in enumerate(frames):
        boxes = [coco_mask.toBbox(each["mask"]) for each in objects]
        table = np.zeros((len(objects), len(instances)))
        if table.size:
            table = coco_mask.iou(np.array(boxes), np.array([box for _, box in last]), [0] * len(last))
            table *= [[each["name"] == known.name for known in instances] for each in objects]
            table *= [index - seen <= PATIENCE + 1 for seen, _ in last]
        owners = {
            row: column
            for row, column in zip(*linear_sum_assignment(table, maximize=True), strict=True)
            if table[row, column] > SAME_ABOVE
        }
        for row, each in enumerate(objects):
            if row not in owners:
                owners[row] = len(instances)
                instances.append(Instance(each["name"], [None] * len(frames)))
                last.append((index, boxes[row]))
            instances[owners[row]].masks[index], last[owners[row]] = each["mask"], (index, boxes[row])
    return instances

"""COCO's instance annotations: stills with masks."""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from pycocotools import mask as coco_mask

from footage.annotations import annotation_file, find_image_root

MAX_INSTANCES = 255  # labels are bytes


@dataclass(frozen=True)
class Still:
    image: Path
    size: tuple[int, int]  # height, width
    names: list[str]  # each instance's class, largest instance first
    segmentations: list[Any]
    exhaustive: bool  # every object of every class is annotated, so the rest is known to be background

    def labels(self) -> np.ndarray:
        """[H, W] uint8: 0, or an instance's index plus one. Where masks overlap, the smaller is in front."""
        labels = np.zeros(self.size, np.uint8)
        for index, segmentation in enumerate(self.segmentations):
            if isinstance(segmentation, list):
                segmentation = coco_mask.merge(coco_mask.frPyObjects(segmentation, *self.size))
            elif isinstance(segmentation["counts"], list):
                segmentation = coco_mask.frPyObjects(segmentation, *self.size)
            labels[coco_mask.decode(segmentation) > 0] = index + 1
        return labels


def read_coco(path: Path, exhaustive: bool = True) -> list[Still]:
    """The images that have a mask. They are looked for near the file, as in COCO's own layout."""
    with annotation_file(path, "COCO") as content:
        names = {category["id"]: category["name"] for category in content["categories"]}
        by_image = defaultdict(list)
        for annotation in content["annotations"]:
            by_image[annotation["image_id"]].append(annotation)
        root = find_image_root(path, content["images"][0]["file_name"])
        stills = []
        for image in content["images"]:
            annotations = by_image[image["id"]]
            kept = [each for each in annotations if each.get("segmentation") and not each.get("iscrowd")]
            kept = sorted(kept, key=lambda each: -each["area"])[:MAX_INSTANCES]
            if kept:
                stills.append(
                    Still(
                        root / image["file_name"],
                        (image["height"], image["width"]),
                        [names[each["category_id"]] for each in kept],
                        [each["segmentation"] for each in kept],
                        exhaustive and len(kept) == len(annotations),
                    )
                )
        return stills

"""Writes scenes as a YouTube-VIS or a COCO file that says it is model-labelled."""

import json
import os
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from pycocotools import mask as coco_mask

from footage.scenes import Instance, Scene
from footage.shelf import Shelf
from runtime.atomic import atomic_file


def _entry(number: int, scene: Scene, folder: Path, videos: bool) -> dict[str, Any]:
    names = [Path(os.path.relpath(frame, folder)).as_posix() for frame in scene.frames]
    files = {"length": len(names), "file_names": names} if videos else {"file_name": names[0]}
    return {"id": number, "height": scene.size[0], "width": scene.size[1], **files}


def _shapes(number: int, instance: Instance, videos: bool) -> dict[str, Any]:
    boxes = [coco_mask.toBbox(mask).tolist() if mask else None for mask in instance.masks]
    areas = [int(coco_mask.area(mask)) if mask else None for mask in instance.masks]
    if videos:
        return {"video_id": number, "segmentations": instance.masks, "bboxes": boxes, "areas": areas}
    return {
        "image_id": number,
        "segmentation": instance.masks[0] or [],
        "bbox": instance.box or boxes[0],
        "area": areas[0] or 0,
    }


def _items(values: Iterable[object]) -> Iterator[str]:
    return (",\n" * bool(index) + json.dumps(value) for index, value in enumerate(values))


def write_labels(
    path: Path, scenes: Shelf[Scene], classes: Sequence[str], image_root: Path, videos: bool, makers: str
) -> int:
    """Returns the number of objects."""
    info = {"description": f"Model-labelled by {makers}. No person has checked these labels.", "model_labelled": True}
    objects = ((number, each) for number, scene in enumerate(scenes, 1) for each in scene.instances)
    lists = {
        "categories": ({"id": number, "name": name} for number, name in enumerate(classes, 1)),
        "videos" if videos else "images": (_entry(*each, image_root, videos) for each in enumerate(scenes, 1)),
        "annotations": (
            {"id": row, "category_id": classes.index(each.name) + 1, "iscrowd": int(each.crowd)}
            | _shapes(number, each, videos)
            for row, (number, each) in enumerate(objects, 1)
        ),
    }
    with atomic_file(path) as partial, partial.open("w", encoding="utf-8") as file:
        file.write(f'{{"info": {json.dumps(info)}')
        for name, values in lists.items():
            file.write(f',\n"{name}": [')
            file.writelines(_items(values))
            file.write("]")
        file.write("}\n")
    return sum(len(scene.instances) for scene in scenes)

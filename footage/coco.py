"""COCO's annotation files, and YouTube-VIS's, which are the same with videos in place of images."""

from array import array
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from footage.annotations import blaming, entries, find_image_root, frame_names
from footage.scenes import Dataset, Instance, Scene, to_rle
from footage.shelf import Shelf
from runtime.errors import InputError
from runtime.frames import MAX_SIDE


class _Annotations:
    """On disk, by their image or video. Each row points to that scene's row before it, which is smaller than a list."""

    def __init__(self, path: Path) -> None:
        self._last: dict[Any, int] = {}
        self._before = array("q")
        self._shelf = Shelf(map(self._noted, entries(path, "annotations.item")))

    def _noted(self, annotation: Any) -> Any:
        scene = annotation["video_id" if "segmentations" in annotation else "image_id"]
        self._before.append(self._last.get(scene, -1))
        self._last[scene] = len(self._before) - 1
        return annotation

    def take(self, scene: Any) -> list[Any]:
        taken, row = [], self._last.pop(scene, -1)
        while row >= 0:
            taken.append(self._shelf[row])
            row = self._before[row]
        return taken[::-1]


def _instance(path: Path, annotation: Any, categories: dict[Any, str], size: tuple[int, int], frames: int) -> Instance:
    given = annotation["segmentations"] if "segmentations" in annotation else [annotation.get("segmentation")]
    if len(given) != frames:
        raise InputError(f"Annotation {annotation.get('id')} of {path} has {len(given)} masks for {frames} frames.")
    box = [float(annotation["bbox"][index]) for index in range(4)] if annotation.get("bbox") else None
    masks = [to_rle(each, size) for each in given]
    return Instance(categories[annotation["category_id"]], masks, box, bool(annotation.get("iscrowd")))


def _scenes(path: Path, categories: dict[Any, str]) -> Iterator[Scene]:
    annotations, root = _Annotations(path), None
    for kind in ("videos", "images"):
        for entry in entries(path, f"{kind}.item"):
            names = frame_names(entry)
            root = root or find_image_root(path, names[0])
            if missing := [name for name in names if not (root / name).is_file()]:
                raise InputError(f"{path} names {missing[0]}, which is missing from {root}.")
            size = (int(entry["height"]), int(entry["width"]))
            if not 0 < min(size) <= max(size) <= MAX_SIDE:
                raise InputError(f"{path} gives {names[0]} a height and width of {size}.")
            instances = [_instance(path, each, categories, size, len(names)) for each in annotations.take(entry["id"])]
            name = names[0] if kind == "images" else Path(names[0]).parent.as_posix()
            yield Scene(entry["id"], name, [root / each for each in names], size, instances)
        if root:
            return
    raise InputError(f"{path} lists no `videos` or `images`, so it is not a YouTube-VIS or COCO annotation file.")


def read_coco(path: Path) -> Dataset:
    """Images are looked for near the file, as in each dataset's own layout."""
    with blaming(path, "COCO or YouTube-VIS"):
        categories = {each["id"]: str(each["name"] or "").strip() for each in entries(path, "categories.item")}
        if nameless := [number for number, name in categories.items() if not name]:
            raise InputError(f"Category {nameless[0]} of {path} has no name.")
        info = next(entries(path, "info"), None)
        model_labelled = isinstance(info, dict) and info.get("model_labelled") is True
        return Dataset(Shelf(_scenes(path, categories)), categories, model_labelled)

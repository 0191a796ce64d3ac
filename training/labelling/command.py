"""`edgetrack label`: unlabelled video or stills, or stills with boxes, to a file that `train` and `eval` read."""

import argparse
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
from tqdm import tqdm

from footage.coco import read_coco
from footage.discover import find_clips
from footage.scenes import Instance, Scene, encode
from footage.shelf import Shelf
from networks.dsddn import detr
from runtime.atomic import write_atomically
from runtime.boxes import from_xywh
from runtime.errors import InputError
from runtime.images import read_image
from runtime.options import check_number
from runtime.outputs.paths import check_outputs
from runtime.sources.protocol import Source
from training.labelling.journal import Journal, Objects
from training.labelling.linking import link
from training.labelling.teachers import SAM_REPOSITORY, Teachers
from training.labelling.writer import write_labels


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", type=Path, help="a video, a folder of frames or of clips, or a COCO file with boxes")
    add("--out", type=Path, required=True, metavar="FILE.json", help="frames are saved in a folder of the same name")
    add("--classes", nargs="+", metavar="NAME[=COCO,COCO]",
        help="COCO's names, or your own for some of them, such as vehicle=car,truck (default: all 80)")  # fmt: skip
    add("--stills", action="store_true", help="the images are unrelated: label each one, and write a COCO file")
    add("--every", type=int, help="label one frame in this many (default: 5, or 1 with --stills)")
    add("--start", type=int, default=0, help="the first frame of each clip to label")
    add("--frames", type=int, help="the most frames to label in each clip")
    add("--score-threshold", type=float, default=0.9, help="default: %(default)s")


def parse_classes(given: Sequence[str] | None, known: Sequence[str]) -> dict[str, list[int]]:
    """Each class's rows among DETR's."""
    rows = {name.casefold(): row for row, name in enumerate(known)}
    classes: dict[str, list[int]] = {}
    for text in [part for each in given or known for part in ([each] if "=" in each else each.split(",")) if part]:
        name, _, members = (part.strip() for part in text.partition("="))
        parts = [each.strip().casefold() for each in (members or name).split(",")]
        if not name or not rows.keys() >= set(parts):
            raise InputError(f"In --classes {text!r}, give NAME or NAME=A,B with names of COCO's: {', '.join(known)}.")
        classes[name] = sorted({*classes.get(name, []), *(rows[each] for each in parts)})
    return classes


@dataclass(frozen=True)
class _Labeller:
    teachers: Teachers
    journal: Journal

    def unlabelled(self, image: np.ndarray, classes: dict[str, list[int]], threshold: float) -> Objects:
        def make() -> Objects:
            names, boxes = self.teachers.find(image, classes, threshold)
            masks = zip(names, self.teachers.outline(image, boxes), strict=True)
            return [{"name": name, "mask": encode(mask)} for name, mask in masks if mask.any()]

        return self.journal.labels(image, (classes, threshold), make)

    def boxed(self, scene: Scene) -> Scene:
        """Objects that have a mask keep it."""
        rows = [row for row, each in enumerate(scene.instances) if each.box and not each.crowd and not any(each.masks)]
        boxes = np.array([scene.instances[row].box for row in rows]).reshape(-1, 4)
        scene.check_size(0, image := read_image(scene.frames[0]))
        corners, instances = from_xywh(boxes), list(scene.instances)
        made = self.journal.labels(
            image, boxes.tolist(), lambda: [{"mask": encode(each)} for each in self.teachers.outline(image, corners)]
        )
        for row, each in zip(rows, made, strict=True):
            instances[row] = replace(instances[row], masks=[each["mask"]])
        return replace(scene, instances=instances)


def _label_clip(
    labeller: _Labeller, clip: Source, folder: Path, classes: dict[str, list[int]], arguments: argparse.Namespace
) -> Iterator[Scene]:
    every, paths, found = arguments.every or (1 if arguments.stills else 5), [], []
    frames = islice(enumerate(clip.frames(arguments.start), arguments.start), 0, None, every)
    total = min(
        filter(None, [clip.length and len(range(arguments.start, clip.length, every)), arguments.frames]), default=None
    )
    for index, (image, _) in tqdm(islice(frames, arguments.frames), folder.name, total, disable=None):
        paths.append(folder / f"{index:06d}.jpg")
        write_atomically(paths[-1], cv2.imencode(".jpg", image)[1].tobytes())
        found.append(labeller.unlabelled(image, classes, arguments.score_threshold))
        if len(paths) == 1 or arguments.stills:
            size = image.shape[0], image.shape[1]
        if arguments.stills:
            yield Scene(None, "", paths[-1:], size, [Instance(each["name"], [each["mask"]]) for each in found.pop()])
        elif image.shape[:2] != size:
            raise InputError(f"The frames of {clip.name} differ in size. If they are unrelated images, add --stills.")
    if found:
        yield Scene(None, "", paths, size, link(found))


def main(arguments: argparse.Namespace) -> None:
    for name, least in (("every", 1), ("start", 0), ("frames", 1)):
        if (value := getattr(arguments, name)) is not None:
            check_number(f"--{name}", value, least, 10**9, whole=True)
    check_number("--score-threshold", arguments.score_threshold, 0.05, 1)
    out, source = arguments.out, arguments.source
    if out.suffix.lower() != ".json":
        raise InputError(f"--out must end in .json, not {out.name!r}.")
    check_outputs([out], [source])
    labeller = _Labeller(Teachers(), Journal(out.with_suffix(".progress")))
    if source.suffix.lower() == ".json":
        dataset = read_coco(source)
        if arguments.classes or any(len(scene.frames) > 1 for scene in dataset.scenes):
            raise InputError(f"To label {source}, it must be a COCO file of stills. Its own classes are kept.")
        scenes = Shelf(map(labeller.boxed, tqdm(dataset.scenes, disable=None)))
        count = write_labels(out, scenes, list(dataset.categories.values()), out.parent, False, SAM_REPOSITORY)
    else:
        classes, root = parse_classes(arguments.classes, detr.class_names()), out.with_suffix("")
        if source.is_dir() and (
            root.resolve().is_relative_to(source.resolve()) or source.resolve().is_relative_to(root.resolve())
        ):
            raise InputError(f"The frames would be saved in {root}, among the input's. Choose another --out.")
        clips = [(clip, root / f"{number}-{Path(clip.name).stem}") for number, clip in enumerate(find_clips(source), 1)]
        scenes = Shelf(scene for each in clips for scene in _label_clip(labeller, *each, classes, arguments))
        if not len(scenes):
            raise InputError(f"{source} has no frame at or after --start {arguments.start}.")
        count = write_labels(
            out, scenes, list(classes), root, not arguments.stills, f"{detr.REPOSITORY} and {SAM_REPOSITORY}"
        )
    shutil.rmtree(labeller.journal.folder, ignore_errors=True)
    print(f"Wrote {out}: {count} model-labelled objects in {sum(len(scene.frames) for scene in scenes)} frames.")

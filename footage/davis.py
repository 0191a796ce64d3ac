"""DAVIS's layout: a folder of frames and one of palette images for each video, without classes."""

from pathlib import Path

import numpy as np
from PIL import Image

from footage.scenes import Dataset, Instance, Rle, Scene, encode
from footage.shelf import Shelf
from runtime.errors import InputError
from runtime.images import list_images, visible_entries

CLASS_NAME = "object"
_VOID = 255


def is_davis(path: Path) -> bool:
    return (path / "JPEGImages").is_dir() and any(path.glob("Annotations*"))


def _resolution(folder: Path) -> Path:
    return next((folder / name for name in ("480p", "Full-Resolution") if (folder / name).is_dir()), folder)


def _read_labels(path: Path, frame: Path) -> np.ndarray:
    try:
        with Image.open(path) as image:
            labels, palette = np.array(image), image.mode == "P"
    except OSError as error:
        raise InputError(f"Cannot read {path}, the masks of {frame}: {error}.") from error
    if labels.ndim == 3:
        raise InputError(f"{path} is a colour image. DAVIS masks have a palette or are grey, with one value an object.")
    return np.where(labels == _VOID, 0, labels) if palette else labels  # DAVIS 2016 draws its one object in white


def _scene(images: Path, annotations: Path) -> Scene:
    if not images.is_dir() or not (frames := list_images(images)):
        raise InputError(f"{images} is missing, or holds no frames.")
    if stray := {each.stem for each in annotations.glob("[!.]*.png")} - {each.stem for each in frames}:
        raise InputError(f"{images} lacks frame {min(stray)}, which {annotations} has masks for.")
    masks: dict[int, list[Rle | None]] = {}
    sizes = set()
    for index, frame in enumerate(frames):
        labels = _read_labels(annotations / f"{frame.stem}.png", frame)
        sizes.add((labels.shape[0], labels.shape[1]))
        for value in np.flatnonzero(np.bincount(labels.ravel())[1:]) + 1:
            masks.setdefault(int(value), [None] * len(frames))[index] = encode(labels == value)
    if len(sizes) > 1:
        raise InputError(f"The masks in {annotations} differ in size: {sorted(sizes)}.")
    instances = [Instance(CLASS_NAME, masks[value]) for value in sorted(masks)]
    return Scene(images.name, images.name, frames, sizes.pop(), instances)


def read_davis(root: Path, split: str) -> Dataset:
    """Where the dataset lists its splits, only that split's videos are read."""
    images, annotations = _resolution(root / "JPEGImages"), _resolution(min(root.glob("Annotations*")))
    if listing := max(root.glob(f"ImageSets/20*/{split}.txt"), default=None):
        names = [line.strip() for line in listing.read_text("utf-8-sig", "replace").splitlines() if line.strip()]
    else:
        names = [each.name for each in visible_entries(images) if each.is_dir()]
    return Dataset(Shelf(_scene(images / name, annotations / name) for name in names), {})

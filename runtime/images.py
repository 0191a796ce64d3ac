"""Image files: which there are, in which order, and their pixels."""

import re
from pathlib import Path

import cv2
import numpy as np

from runtime.errors import InputError

IMAGE_SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm"}


def natural_order(path: Path) -> list[int | str]:
    """A sort key that puts 2.jpg before 10.jpg."""
    parts = re.split(r"([0-9]+)", str(path).lower())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def visible_entries(folder: Path) -> list[Path]:
    """A folder's entries in natural order, less hidden ones such as the `._` twins that macOS leaves."""
    return sorted((path for path in folder.iterdir() if not path.name.startswith(".")), key=natural_order)


def list_images(folder: Path) -> list[Path]:
    return [path for path in visible_entries(folder) if path.suffix.lower() in IMAGE_SUFFIXES]


def read_image(path: Path) -> np.ndarray:
    """BGR uint8."""
    try:
        content = np.fromfile(path, np.uint8)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    return decode_image(content, str(path))


def decode_image(content: np.ndarray, name: str) -> np.ndarray:
    try:
        image = cv2.imdecode(content, cv2.IMREAD_COLOR)
    except cv2.error:  # an empty file, or a picture of over a billion pixels
        image = None
    if image is None:
        raise InputError(f"{name} is not an image that OpenCV can decode. Replace or remove it.")
    return image

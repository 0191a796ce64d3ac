"""Turns an annotated still into a short clip: a random view of it, under random camera motion."""

import cv2
import numpy as np

PADDING_RGB = (124, 116, 104)  # ImageNet's mean, where a view leaves the still


def _view(centre: np.ndarray, zoom: float, degrees: float, mirror: bool, size: tuple[int, int]) -> np.ndarray:
    """The 2 x 3 transform that puts `centre` in the middle of a canvas of `size` (height, width)."""
    linear = cv2.getRotationMatrix2D((0, 0), degrees, zoom)[:, :2] * [-1 if mirror else 1, 1]
    return np.column_stack([linear, np.array(size[::-1]) / 2 - linear @ centre])


def _as_video(image: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """Photographs are sharper than video: add some motion blur and compression."""
    if random.random() < 0.3:
        length = int(random.choice([3, 5, 7]))
        streak = np.zeros((length, length), np.float32)
        streak[length // 2] = 1
        turn = cv2.getRotationMatrix2D((length // 2, length // 2), random.normal(0, 30), 1)
        kernel = cv2.warpAffine(streak, turn, (length, length))
        image = cv2.filter2D(image, -1, kernel / kernel.sum())
    if random.random() < 0.4:
        packed = cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, int(random.integers(30, 80))])[1]
        image = np.asarray(cv2.imdecode(packed, cv2.IMREAD_COLOR))
    return image


def moving_clip(
    image: np.ndarray, labels: np.ndarray, frames: int, size: tuple[int, int], random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """An RGB still and its label map to images [frames, H, W, 3] and labels [frames, H, W]."""
    extent = np.array(image.shape[1::-1], float)
    canvas = np.array(size[::-1], float)
    zoom = (canvas / extent).min() * np.exp(random.uniform(-0.1, 0.65))
    rows, columns = np.nonzero(labels) if labels.any() else np.nonzero(labels == 0)
    anchor = random.integers(len(rows))
    slack = np.maximum(extent - canvas / zoom, 0) / 2  # how far the view can move and stay on the image
    centre = np.clip([columns[anchor], rows[anchor]], extent / 2 - slack, extent / 2 + slack)
    mirror = random.random() < 0.5
    tint = np.exp(random.normal(0, 0.12) + random.normal(0, 0.04, 3))
    images, label_maps = [], []
    for _ in range(frames):
        moved = centre + random.normal(0, 0.04, 2) * canvas / zoom
        view = _view(moved, zoom * np.exp(random.normal(0, 0.1)), random.normal(0, 5), mirror, size)
        lit = cv2.transform(image, np.diag(tint * np.exp(random.normal(0, 0.05))))
        images.append(_as_video(cv2.warpAffine(lit, view, size[::-1], borderValue=PADDING_RGB), random))
        label_maps.append(cv2.warpAffine(labels, view, size[::-1], flags=cv2.INTER_NEAREST))
    return np.stack(images), np.stack(label_maps)

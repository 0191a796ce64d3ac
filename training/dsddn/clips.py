"""Two-frame training clips: a random view of a video, or of a still under random camera motion."""

from collections.abc import Sequence

import cv2
import numpy as np
import torch
from torch import Tensor

from footage.scenes import Scene
from runtime.images import read_image

LONGEST_GAP = 4  # annotated frames between the two


def _view(centre: np.ndarray, zoom: np.ndarray, degrees: float, mirror: bool, size: tuple[int, int]) -> np.ndarray:
    """The 2 x 3 transform that puts `centre` in the middle of a canvas of `size` (height, width)."""
    linear = cv2.getRotationMatrix2D((0, 0), degrees, 1)[:, :2] * zoom * [-1 if mirror else 1, 1]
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
    images: Sequence[np.ndarray], labels: Sequence[np.ndarray], size: tuple[int, int], random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """RGB frames and their label maps to images [frames, H, W, 3] and labels [frames, H, W].

    Views stay on the image, by stretching it if need be: padding ruins DETR, and tracking never pads.
    """
    extent, canvas = np.array(images[0].shape[1::-1], float), np.array(size[::-1], float)
    filling = canvas / extent
    zoom = np.maximum(filling, filling.max() * random.uniform(0.6, 1.3)) * np.exp(random.uniform(0.05, 0.35))
    rows, columns = np.nonzero(labels[0]) if labels[0].any() else np.nonzero(labels[0] == 0)
    anchor, mirror = random.integers(len(rows)), random.random() < 0.5
    tint = np.exp(random.normal(0, 0.12) + random.normal(0, 0.04, 3))
    views, label_maps = [], []
    for image, label_map in zip(images, labels, strict=True):
        own_zoom = np.maximum(zoom * np.exp(random.normal(0, 0.08)), filling)
        slack = (extent - canvas / own_zoom) / 2  # how far the view can move and stay on the image
        moved = np.array([columns[anchor], rows[anchor]]) + random.normal(0, 0.04, 2) * canvas / zoom
        view = _view(moved.clip(extent / 2 - slack, extent / 2 + slack), own_zoom, random.normal(0, 3), mirror, size)
        lit = cv2.transform(image, np.diag(tint * np.exp(random.normal(0, 0.05))))
        views.append(_as_video(cv2.warpAffine(lit, view, size[::-1], borderMode=cv2.BORDER_REPLICATE), random))
        label_maps.append(cv2.warpAffine(label_map, view, size[::-1], None, cv2.INTER_NEAREST, cv2.BORDER_REPLICATE))
    return np.stack(views), np.stack(label_maps)


def draw_clip(scene: Scene, size: tuple[int, int], random: np.random.Generator) -> tuple[Tensor, Tensor]:
    first = int(random.integers(len(scene.frames)))
    frames = [first, int(np.clip(first + random.integers(-LONGEST_GAP, LONGEST_GAP + 1), 0, len(scene.frames) - 1))]
    images = {frame: cv2.cvtColor(read_image(scene.frames[frame]), cv2.COLOR_BGR2RGB) for frame in set(frames)}
    for frame, image in images.items():
        scene.check_size(frame, image)
    labels = {frame: scene.labels(frame) for frame in images}
    views, label_maps = moving_clip([images[each] for each in frames], [labels[each] for each in frames], size, random)
    return torch.from_numpy(views), torch.from_numpy(label_maps)

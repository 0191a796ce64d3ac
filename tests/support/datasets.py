"""Small annotated datasets in each layout: a textured disc that crosses a textured ground."""

import json

import cv2
import numpy as np
from PIL import Image

from footage.scenes import encode
from tests.support.scenes import texture, write_images

SIZE = (160, 128)


def moving_disc(frames=4, seed=0, size=SIZE, step=3):
    """Frames, masks and boxes."""
    ground, skin = texture(seed, size) // 2, 255 - texture(seed + 100, size) // 3 * np.array([2, 2, 0], np.uint8)
    images, masks = [], []
    for index in range(frames):
        disc = cv2.ellipse(np.zeros(size[::-1], np.uint8), ((60 + step * index, 62), (60, 48), 0), 1, -1)
        images.append(np.where(disc[..., None], np.roll(skin, step * index, 1), ground))
        masks.append(disc)
    return images, masks, np.array([cv2.boundingRect(each) for each in masks], float)


def write_boxes(path, boxes):
    path.parent.mkdir(parents=True, exist_ok=True)
    np.savetxt(path, boxes, "%g", ",")
    return path


def write_got10k(root, sequences=1, frames=4):
    for number in range(sequences):
        images, _, boxes = moving_disc(frames, number)
        write_boxes(write_images(root / f"seq{number}", images) / "groundtruth.txt", boxes)
    return root


def write_davis(root, frames=3):
    images, masks, _ = moving_disc(frames)
    write_images(root / "JPEGImages/480p/disc", images)
    (root / "Annotations/480p/disc").mkdir(parents=True)
    for number, mask in enumerate(masks, 1):
        picture = Image.fromarray(mask)
        picture.putpalette([0, 0, 0, 128, 0, 0])
        picture.save(root / f"Annotations/480p/disc/{number}.png")
    return root


def write_youtube_vis(root, frames=3, copies=1, name="disc"):
    images, masks, _ = moving_disc(frames)
    write_images(root / "train/JPEGImages/a", images)
    video = {"width": SIZE[0], "height": SIZE[1], "file_names": [f"a/{number + 1}.jpg" for number in range(frames)]}
    annotation = {"category_id": 5, "segmentations": list(map(encode, masks))}
    content = {
        "videos": [video | {"id": number} for number in range(copies)],
        "annotations": [annotation | {"id": number, "video_id": number} for number in range(copies)],
        "categories": [{"id": 5, "name": name}],
    }
    (root / "train.json").write_text(json.dumps(content))
    return root / "train.json"

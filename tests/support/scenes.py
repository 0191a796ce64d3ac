"""Where the shared data is, and small videos made from real frames."""

import functools
import time
from itertools import islice
from pathlib import Path

import cv2
import numpy as np
import pytest

from runtime.boxes import from_xywh, paired_iou
from runtime.sample import sample_clip
from runtime.sources.opening import open_source

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"
BOX_MODELS = ("trdimp", "trsiam", "siamdual")
MODELS = ("dsddn", *BOX_MODELS)
needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the annotated sample data is not at ../shared")


def read_frames(path, start=0, count=1):
    return [frame for frame, _ in islice(open_source(path).frames(start), count)]


@functools.cache
def street():
    """Consecutive frames of one shot of the sample clip, with a van and a cyclist in view."""
    return read_frames(sample_clip(), 112, 16)


def texture(seed, size=(320, 180)):
    """A smooth random picture, with enough detail for optical flow."""
    coarse = np.random.default_rng(seed).integers(30, 200, (size[1] // 10, size[0] // 10, 3), np.uint8)
    return cv2.resize(coarse, size, interpolation=cv2.INTER_CUBIC)


def write_video(path, frames, fps=25):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), fps, frames[0].shape[1::-1])
    for frame in frames:
        writer.write(frame)
    writer.release()
    return path


def write_images(folder, frames, name="{}.jpg"):
    folder.mkdir(parents=True, exist_ok=True)
    for index, frame in enumerate(frames, 1):
        path = folder / name.format(index)
        path.write_bytes(cv2.imencode(path.suffix.lower(), frame)[1].tobytes())
    return folder


def mask_iou(first, second):
    return np.count_nonzero(first & second) / max(1, np.count_nonzero(first | second))


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.01)


def gliding(frames, starts=((60, 50),), step=(3, 1), size=(480, 270), side=40):
    """Yields frames in which patches of a real photograph glide over a dull ground, each with the patches' boxes."""
    ground = texture(0, size) // 4 + 90
    patches = [cv2.resize(street()[0][60:200, 130 + 170 * n : 270 + 170 * n], (side, side)) for n in range(len(starts))]
    for index in range(frames):
        frame, boxes = ground.copy(), [(x + step[0] * index, y + step[1] * index, side, side) for x, y in starts]
        for patch, (x, y, _, _) in zip(patches, boxes, strict=True):
            frame[y : y + side, x : x + side] = patch
        yield frame, np.array(boxes, float)


def xywh_iou(first, second):
    return paired_iou(*map(from_xywh, np.atleast_2d(first, second)))

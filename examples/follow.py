"""Steers a camera after a target: `python examples/follow.py bundles/trdimp VIDEO X Y W H`.

The camera is a window that pans over the video. On a drone, send the same turn to the gimbal.
"""

import sys

import numpy as np

from runtime import Tracker, open_source

GAIN = 0.5  # of the error, in each frame
VIEW = 0.6  # of the video's sides

bundle, video, *box = sys.argv[1:]
frames = open_source(video).frames()
scene, _ = next(frames)
scene_size, target = np.array(scene.shape[1::-1]), np.array(box, float)
view_size = (VIEW * scene_size).astype(int)


def within_scene(corner: np.ndarray) -> np.ndarray:
    return corner.round().astype(int).clip(0, scene_size - view_size)


def view(scene: np.ndarray, corner: np.ndarray) -> np.ndarray:
    return scene[corner[1] : corner[1] + view_size[1], corner[0] : corner[0] + view_size[0]]


with Tracker(bundle) as tracker:
    corner = within_scene(target[:2] + target[2:] / 2 - view_size / 2)
    tracker.init(view(scene, corner), [*(target[:2] - corner), *target[2:]])
    for scene, timestamp in frames:
        result = tracker.update(view(scene, corner), timestamp)
        if result.lost[0]:  # the box is only the last one seen, so never steer by it
            print(f"{timestamp:.2f} s: lost, holding still")
            continue
        error = result.xywh[0, :2] + result.xywh[0, 2:] / 2 - view_size / 2
        corner = within_scene(corner + GAIN * error)
        print(f"{timestamp:.2f} s: looking at", *(corner + view_size // 2))

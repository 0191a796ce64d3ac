"""What was in view beside the target is not the target."""

import numpy as np

from runtime.box.crops import Window
from runtime.box.extent import is_far
from runtime.box.follower import Follower
from runtime.box.sighting import Sighting

SAME_THING = 0.8  # a correlation
BESIDE = 0.6  # target sides


def was_beside(target: Sighting, frame: np.ndarray, thing: Sighting) -> bool:
    """Whether the crop of an earlier sighting of the target shows this thing too, and elsewhere."""
    crop, size = target.image[0], target.box[2:]
    window = Window(thing.centre, float(size[0] / target.size[0]), len(crop))
    middle = np.full(2, window.side / 2)
    patch = Follower(window.cut(frame)[0], middle, window.zoom * thing.size)
    place, likeness = patch.find_within(crop, middle, window.side / 2)
    return likeness > SAME_THING and is_far(place, target.box[:2] + size / 2, size, BESIDE)

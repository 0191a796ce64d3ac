"""Pulls a mask's edge onto the object's real edge, by the colours that tell the object from its surroundings.

Flow moves blocks of pixels, so it drags background along and leaves limbs behind. This wins most of that back.
"""

import cv2
import numpy as np

from runtime.boxes import grown
from runtime.dsddn.planes import EDGE, PER_LOGIT, Outline
from runtime.motion import COLOUR_CODES, Thumbnail

STRONGEST = 4 * PER_LOGIT  # a pixel that the network is surer of than this keeps its side
SURROUNDINGS = 0.25  # of the object's size
RARE = 5e-4  # a colour with a smaller share than this is no evidence


class ColourCue:
    """For each colour, the log of how much commoner it was on the object than around it, in the key frame."""

    def __init__(self, plane: np.ndarray, key: Thumbnail) -> None:
        outline = Outline(plane)
        reach = max(2, int(SURROUNDINGS * outline.area**0.5))
        region = grown(outline.box, reach)
        inside, codes = plane[region] > EDGE, key.colour_codes[region]
        around = cv2.dilate(inside.view(np.uint8), np.ones((2 * reach + 1,) * 2, np.uint8)).view(bool) & ~inside
        on, off = (
            np.bincount(codes[part], minlength=COLOUR_CODES) / max(1, int(part.sum())) + RARE
            for part in (inside, around)
        )
        self._evidence = (PER_LOGIT * np.log(on / off)).clip(-STRONGEST, STRONGEST).astype(np.int16)

    def refine(self, plane: np.ndarray, current: Thumbnail, weight: float = 1.0) -> np.ndarray:
        left, top, width, height = cv2.boundingRect((plane > EDGE - STRONGEST).view(np.uint8))
        region = grown((left, top, left + width, top + height), 1)
        evidence = cv2.blur(self._evidence.take(current.colour_codes[region]), (3, 3))
        refined = plane.copy()
        moved = cv2.addWeighted(plane[region], 1, evidence, weight, 0, dtype=cv2.CV_8U)
        refined[region] = cv2.medianBlur(moved, 3)  # or specks of the object's colour would stretch its box
        return refined

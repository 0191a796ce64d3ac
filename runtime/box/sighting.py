"""One look at a part of a frame: where the target would be in it, and how strong the evidence is."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from runtime.box.matcher import Matcher
from runtime.box.palette import Palette
from runtime.box.peaks import Peak, choose_peak

# The box head also doubts a target that has only turned, so its doubt may take no more than this off the evidence.
DOUBT, CONFIDENT = 0.25, 0.7
COLOUR = 0.0
SC = 0.5
PULL = 0
SF = 1.0
BLANK_BELOW = 1.0  # deviation of the pixels


@dataclass(frozen=True)
class Sighting:
    centre: np.ndarray
    size: np.ndarray
    image: np.ndarray
    box: np.ndarray  # in that crop
    peak: Peak
    confidence: float
    colour: float

    @property
    def evidence(self) -> float:
        return max(0.0, self.peak.score) * (1 - DOUBT * (1 - self.confidence)) * (1 - COLOUR * (1 - self.colour))

    @property
    def proof(self) -> float:
        """Evidence where the place says nothing. The best of a frame's many wrong peaks is high, so all must agree."""
        return max(0.0, self.peak.score) * self.confidence**SC * self.colour**SF


def sight(
    matcher: Matcher, palette: Palette, frame: np.ndarray, place: np.ndarray, size: np.ndarray, roaming: bool = False
) -> Sighting | None:
    """There is none in a blank crop, as from a covered lens. A roaming look favours no place and fits no box."""
    window = matcher.window(place, size)
    image = window.cut(frame)
    if cv2.meanStdDev(image[0])[1].max() < BLANK_BELOW:
        return None
    response = matcher.look(image)
    peak = choose_peak(response, size * window.zoom, 0 if roaming else matcher.thresholds.window)
    box, confidence = window.box(place + peak.offset / window.zoom, size * response.growth), 1.0
    if not roaming:
        rough = box
        box, confidence = matcher.refine(box)
        box[:2] += PULL * (rough[:2] + rough[2:] / 2 - box[:2] - box[2:] / 2)
    if not math.isfinite(box.sum() + confidence + peak.score):
        return None
    return Sighting(
        window.to_frame(box[:2] + box[2:] / 2),
        box[2:] / window.zoom,
        image,
        box,
        peak,
        min(1.0, confidence / CONFIDENT),
        palette.fit(image, box),
    )

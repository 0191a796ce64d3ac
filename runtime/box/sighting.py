"""One look at a part of a frame: where the target would be in it, and how strong the evidence is."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from runtime.box.matcher import Matcher
from runtime.box.palette import Palette
from runtime.box.peaks import Peak, choose_peak
from runtime.timing import Stopwatch

# The box head also doubts a target that has only turned, so its doubt may take no more than this off the evidence.
DOUBT = 0.25
GROWTH = 0.05  # of a box's area: more than this must have the target's colours
OWN_COLOURS = (0.45, 0.8)  # the fit of the added area, from none of the growth allowed to all
CROWDED = 0.2  # the runner-up's share of the peak
CLEAR_PEAK = 0.6  # a lower one may be that of a half-hidden target
BLURRED_ZOOM = 3.0  # a target that is enlarged more than this has no colours of its own
LEAST_GROWTH = 0.15  # of what the head asks for
BLANK_BELOW = 1.0  # deviation of the pixels
OFF_COLOUR = 0.5  # a fit. Even a perfect match with no better colours would have too little proof


@dataclass(frozen=True)
class Sighting:
    centre: np.ndarray
    size: np.ndarray
    sought_size: np.ndarray  # that the crop was cut for
    image: np.ndarray
    box: np.ndarray  # in that crop
    peak: Peak
    confidence: float
    colour: float

    @property
    def next_size(self) -> np.ndarray:
        """To look at the same thing again."""
        return np.sqrt(self.size * self.sought_size)

    @property
    def evidence(self) -> float:
        return max(0.0, self.peak.score) * (1 - DOUBT * max(0.0, 1 - self.confidence))

    @property
    def proof(self) -> float:
        """Evidence where the place says nothing. The best of a frame's many wrong peaks is high, so all must agree."""
        return max(0.0, self.peak.score) * math.sqrt(min(1.0, self.confidence)) * self.colour


Look = Callable[..., Sighting | None]  # `sight`, for one target, and in the present frame unless given another


def _without_neighbours(palette: Palette, image: np.ndarray, rough: np.ndarray, refined: np.ndarray) -> np.ndarray:
    """The head can take in a neighbour, the filter learns the pair, and the box then never stops growing."""
    if refined[2] * refined[3] < (1 + GROWTH) * rough[2] * rough[3]:
        return refined
    allowed = np.interp(palette.added_fit(image, rough, refined), OWN_COLOURS, (0, 1))
    return rough + (refined - rough) * max(LEAST_GROWTH, float(allowed))


def sight(
    matcher: Matcher,
    palette: Palette,
    stopwatch: Stopwatch,
    place: np.ndarray,
    size: np.ndarray,
    roaming: bool = False,
    ignored: Sequence[np.ndarray] = (),
    *,
    frame: np.ndarray,
) -> Sighting | None:
    """There is none in a blank crop, as from a covered lens. A roaming look favours no place and fits no box,
    and spares the network a crop that lacks the target's colours.

    `ignored` holds the places of things that are not the target.
    """
    window = matcher.window(place, size)
    image = window.cut(frame)
    stopwatch.lap("resize")
    if cv2.meanStdDev(image[0, ::4])[1].max() < BLANK_BELOW:
        return None
    if roaming and palette.best_fit(image, size * window.zoom) < OFF_COLOUR:
        return None
    response = matcher.look(image)
    offsets = [(each - place) * window.zoom for each in ignored]
    peak = choose_peak(response, size * window.zoom, 0 if roaming else matcher.thresholds.window, offsets)
    rough = window.box(place + peak.offset / window.zoom, size * response.growth)
    box, confidence = (rough, 1.0) if roaming else matcher.refine(rough)
    stopwatch.lap("network")
    if not math.isfinite(box.sum() + peak.score + confidence):
        return None
    if (peak.runner_up > CROWDED or peak.score < CLEAR_PEAK) and window.zoom < BLURRED_ZOOM:
        box = _without_neighbours(palette, image, rough, box)
    return Sighting(
        window.to_frame(box[:2] + box[2:] / 2),
        box[2:] / window.zoom,
        size,
        image,
        box,
        peak,
        confidence,
        palette.fit(image, box),
    )

"""The target's colours against its surroundings'. The networks go by shape, and so mistake one runner for the next."""

import cv2
import numpy as np

CODES = 16**3
CORE, SURROUNDINGS = 0.7, 3.0  # of the box, each way. Its rim is mostly background.
RATE = 0.05
RELIT_BELOW = 0.7  # a poorer fit may be only the light's doing
RELIT_SHARE = 0.9  # of the fit in the usual light
SPARSE = 4  # one pixel in this many, each way, is enough to rule a crop out
_PLACE_VALUES = np.array([256, 16, 1], np.uint16)  # of a colour's code


def _patch(image: np.ndarray, box: np.ndarray, scale: float) -> np.ndarray:
    left, top, width, height = box.tolist()
    spans = []
    for start, length in ((top, height), (left, width)):
        first = min(max(0, int(start + (1 - scale) * length / 2)), image.shape[1] - 1)
        spans.append(slice(first, max(first, int(start + (1 + scale) * length / 2)) + 1))
    return image[0, spans[0], spans[1]]


def _counts(patch: np.ndarray) -> np.ndarray:
    """How many of its pixels have each colour."""
    return cv2.calcHist([patch], [0, 1, 2], None, [16] * 3, [0, 256] * 3).ravel()


def _overlap(*counts: np.ndarray) -> float:
    """Bhattacharyya's coefficient of two sets of counts, at half the levels so that a slight tint matters less."""
    first, second = (each.reshape(8, 2, 8, 2, 8, 2).sum((1, 3, 5)) / each.sum() for each in counts)
    return float(np.sqrt(first * second).sum())


def _light(image: np.ndarray, box: np.ndarray) -> float:
    return 1 + sum(cv2.mean(_patch(image, box, SURROUNDINGS)))


class Palette:
    def __init__(self, image: np.ndarray, box: np.ndarray) -> None:
        self._shares = np.zeros((2, CODES), np.float32)  # of each colour, in the target and around it
        self.light = 0.0  # around the target
        self.learn(image, box, rate=1)

    def learn(self, image: np.ndarray, box: np.ndarray, rate: float = RATE) -> None:
        core, whole, around = (_counts(_patch(image, box, scale)) for scale in (CORE, 1, SURROUNDINGS))
        counts = np.stack([core, around - whole])
        self.light += rate * (_light(image, box) - self.light)
        self._shares += rate * (counts / np.maximum(counts.sum(1, keepdims=True), 1) - self._shares)
        self._odds = (self._shares[0] + 2e-4) / (self._shares.sum(0) + 1e-3)
        self._usual = float((self._shares[0] * self._odds).sum())

    def fit(self, image: np.ndarray, box: np.ndarray) -> float:
        """How much a box has the target's own colours, from 0 to 1."""
        if (fit := self._fit(_counts(core := _patch(image, box, CORE)))) > RELIT_BELOW:
            return fit
        return max(fit, RELIT_SHARE * self._fit(_counts(self._relit(core, image, box))))

    def overlap(self, image: np.ndarray, box: np.ndarray) -> float:
        """How far a box has all the target's colours, in their proportions. `fit` is content with any one of them."""
        core = _patch(image, box, CORE)
        return max(_overlap(_counts(each), self._shares[0]) for each in (core, self._relit(core, image, box)))

    def _relit(self, core: np.ndarray, image: np.ndarray, box: np.ndarray) -> np.ndarray:
        return cv2.convertScaleAbs(core, alpha=self.light / _light(image, box))

    def best_fit(self, image: np.ndarray, size: np.ndarray) -> float:
        """Roughly the best `fit` of a box of this size, anywhere in the crop."""
        pixels = np.ascontiguousarray(image[0, ::SPARSE, ::SPARSE])
        core, around = (np.maximum(1, scale * size / SPARSE).astype(int).tolist() for scale in (CORE, SURROUNDINGS))
        if (fit := self._best_fit(pixels, core)) > RELIT_BELOW:
            return fit
        colours = pixels.astype(np.float32)
        light: np.ndarray = 1 + cv2.blur(cv2.transform(colours, np.ones((1, 3))), around)
        relit = cv2.convertScaleAbs(colours * (self.light / light)[..., None])
        return max(fit, RELIT_SHARE * self._best_fit(relit, core))

    def _best_fit(self, pixels: np.ndarray, core: list[int]) -> float:
        odds = self._odds[(pixels >> 4) @ _PLACE_VALUES]
        return min(1.0, float(cv2.blur(odds, core).max()) / self._usual)

    def added_fit(self, image: np.ndarray, box: np.ndarray, grown: np.ndarray) -> float:
        """The same for the part of `grown` that is outside `box`."""
        start = np.maximum(box[:2], grown[:2])
        shared = np.concatenate([start, np.minimum(box[:2] + box[2:], grown[:2] + grown[2:]) - start])
        return self._fit((_counts(_patch(image, grown, 1)) - _counts(_patch(image, shared, 1))).clip(0))

    def _fit(self, counts: np.ndarray) -> float:
        return min(1.0, float((counts * self._odds).sum() / max(counts.sum(), 1)) / self._usual)

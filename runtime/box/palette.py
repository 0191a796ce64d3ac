"""The target's colours against its surroundings'. The networks go by shape, and so mistake one runner for the next."""

import cv2
import numpy as np

CODES = 16**3
CORE, SURROUNDINGS = 0.7, 3.0  # of the box, each way. Its rim is mostly background.
RATE = 0.05


def _counts(image: np.ndarray, box: np.ndarray, scale: float) -> np.ndarray:
    """How many pixels of each colour lie in the box at this scale."""
    centre, half = box[:2] + box[2:] / 2, scale * box[2:] / 2
    left, top = (centre - half).clip(0, image.shape[1] - 1).astype(int).tolist()
    right, bottom = (centre + half).astype(int).tolist()
    patch = image[0, top : max(bottom, top) + 1, left : max(right, left) + 1]
    return cv2.calcHist([patch], [0, 1, 2], None, [16] * 3, [0, 256] * 3).ravel()


class Palette:
    def __init__(self, image: np.ndarray, box: np.ndarray) -> None:
        self._shares = np.zeros((2, CODES), np.float32)  # of each colour, in the target and around it
        self.learn(image, box, rate=1)

    def learn(self, image: np.ndarray, box: np.ndarray, rate: float = RATE) -> None:
        counts = np.stack([_counts(image, box, CORE), _counts(image, box, SURROUNDINGS) - _counts(image, box, 1)])
        self._shares += rate * (counts / np.maximum(counts.sum(1, keepdims=True), 1) - self._shares)
        self._odds = (self._shares[0] + 2e-4) / (self._shares.sum(0) + 1e-3)
        self._usual = float((self._shares[0] * self._odds).sum())

    def fit(self, image: np.ndarray, box: np.ndarray) -> float:
        """How much a box has the target's own colours, from 0 to 1."""
        return self._fit(_counts(image, box, CORE))

    def added_fit(self, image: np.ndarray, box: np.ndarray, grown: np.ndarray) -> float:
        """The same for the part of `grown` that is outside `box`."""
        start = np.maximum(box[:2], grown[:2])
        shared = np.concatenate([start, np.minimum(box[:2] + box[2:], grown[:2] + grown[2:]) - start])
        return self._fit((_counts(image, grown, 1) - _counts(image, shared, 1)).clip(0))

    def _fit(self, counts: np.ndarray) -> float:
        return min(1.0, float((counts * self._odds).sum() / max(counts.sum(), 1)) / self._usual)

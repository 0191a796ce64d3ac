"""Equation 18: which detection continues which track."""

import itertools
import math
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from runtime.boxes import box_iou
from runtime.dsddn.detector import SAME_CLASS, Detection, class_affinity
from runtime.dsddn.planes import Outline
from runtime.options import Options

SHARPNESS = 16.0  # from the cosine of two embeddings to equation 14's logit
NEW_TRACK_COSINE = 0.75  # the logit of starting a new track, as a cosine
IOU_WEIGHT = 10.0  # alpha
SCORE_WEIGHT = 3.0
SAME_OBJECT = 0.25  # above this product of IoU and cosine, the network has only changed its mind on the class
RECENCY = 3.0
PATIENCE = 60  # frames for which an unseen object keeps its id
EMBEDDING_MOMENTUM = 0.85
VOTE_MOMENTUM = 0.95


@dataclass(eq=False)
class Track:
    id: int
    votes: np.ndarray  # the class distributions so far, with the older ones faded
    embedding: np.ndarray
    score: float = 0.0
    outline: Outline | None = None  # where it is expected; None after a cut
    seen_at: int = 0
    alone_at: int = 0  # when it last had a mask of its own

    def absorb(self, detection: Detection, frame_index: int) -> None:
        self.score, self.outline, self.seen_at = detection.score, detection.outline, frame_index
        self.alone_at = self.alone_at if detection.from_group else frame_index
        self.votes = VOTE_MOMENTUM * self.votes + detection.score * detection.distribution
        blend = EMBEDDING_MOMENTUM * self.embedding + (1 - EMBEDDING_MOMENTUM) * detection.embedding
        self.embedding = blend / max(float(np.linalg.norm(blend)), 1e-6)


class Associator:
    def __init__(self, cues: Collection[str] = Options.cues) -> None:
        self._cues = cues
        self._tracks: list[Track] = []
        self._ids = itertools.count(1)

    def expected_boxes(self) -> np.ndarray:
        return np.array([track.outline.box for track in self._tracks if track.outline], float).reshape(-1, 4)

    def forget_places(self) -> None:
        """After a cut, a place says nothing about who stands in it."""
        for track in self._tracks:
            track.outline = None

    def assign(self, detections: list[Detection], frame_index: int, limit: int) -> list[tuple[Track, Detection]]:
        """Up to `limit` distinct detections, in their given order, each with its track.

        Tracks choose first, so that of several overlapping candidates the one that continues an object survives.
        """
        owners = self._continue_tracks(detections)
        for detection in detections:
            if detection not in owners and detection.may_start_track and not any(map(detection.overlaps, owners)):
                owners[detection] = None
        pairs = []
        for detection in [each for each in detections if each in owners][:limit]:
            track = owners[detection] or self._start_track(detection)
            track.absorb(detection, frame_index)
            pairs.append((track, detection))
        # After the matching, so that a long run of reused frames cannot expire an object that is still in view.
        self._tracks = [track for track in self._tracks if frame_index - track.seen_at <= PATIENCE]
        return pairs

    def _continue_tracks(self, detections: list[Detection]) -> dict[Detection, Track | None]:
        """Best pairs first."""
        gains = np.array([[_gain(each, track, self._cues) for track in self._tracks] for each in detections])
        # Of two tracks that both fit, the one seen last goes on. Otherwise one object flips between two ids.
        latest = max((track.seen_at for track in self._tracks), default=0)
        gains = gains.reshape(len(detections), len(self._tracks))
        gains = gains + RECENCY * np.array([track.seen_at == latest for track in self._tracks])
        owners: dict[Detection, Track | None] = {}
        while gains.size and gains.max() > 0:
            row, column = np.unravel_index(gains.argmax(), gains.shape)
            if not any(map(detections[row].overlaps, owners)):
                owners[detections[row]] = self._tracks[column]
                gains[:, column] = -np.inf
            gains[row] = -np.inf
        return owners

    def _start_track(self, detection: Detection) -> Track:
        self._tracks.append(Track(next(self._ids), np.zeros_like(detection.distribution), detection.embedding))
        return self._tracks[-1]


def _gain(detection: Detection, track: Track, cues: Collection[str]) -> float:
    """v_i(n) less the score of starting a new track. Equation 14's normaliser is in both, and cancels."""
    cosine = float(detection.embedding @ track.embedding) if "embedding" in cues else NEW_TRACK_COSINE
    expected = track.outline if "overlap" in cues else None
    iou = detection.outline.iou(expected) if expected else 0.0
    affinity = class_affinity(detection.distribution, track.votes / max(track.votes.sum(), 1e-12))
    if "class" in cues and affinity < SAME_CLASS and iou * cosine < SAME_OBJECT:
        return -math.inf
    gain = SHARPNESS * (cosine - NEW_TRACK_COSINE) + SCORE_WEIGHT * math.log(max(detection.score, 1e-6))
    if expected is None:
        return gain - 1
    # Thin objects, such as bicycles, barely overlap themselves after a small error, so their boxes count too.
    here, there = np.array(detection.outline.box, float), np.array(expected.box, float)
    overlap = (iou + float(box_iou(here, there)[0, 0])) / 2
    sizes = np.hypot(*(here[2:] - here[:2])) + np.hypot(*(there[2:] - there[:2]))
    distance = np.hypot(*(here[:2] + here[2:] - there[:2] - there[2:])) / sizes  # in mean diagonals
    return gain + IOU_WEIGHT * overlap - math.log1p(distance)

"""Equation 18: which detection continues which track."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from runtime.boxes import box_iou
from runtime.dsddn.detector import SAME_CLASS, Detection, class_affinity
from runtime.dsddn.planes import Outline

SHARPNESS = 8.0  # from the cosine of two embeddings to equation 14's logit
NEW_TRACK_COSINE = 0.75  # with no overlap, a detection must be more like a track than this to continue it
IOU_WEIGHT = 10.0  # alpha
SAME_OBJECT_IOU = 0.5  # above this the object is the same even if the network has changed its mind on the class
DISTANCE_WEIGHT = 1.0
STALE = 1.0
NEST = 0.7
NEST_GAIN = 4
SCORE_WEIGHT = 3
PATIENCE = 60  # frames for which an unseen object keeps its id
EMBEDDING_MOMENTUM = 0.7
VOTE_MOMENTUM = 0.95


@dataclass(eq=False)
class Track:
    id: int
    score: float
    votes: np.ndarray  # the class distributions so far, with the older ones faded
    embedding: np.ndarray
    outline: Outline | None  # where it is expected; None after a cut
    seen_at: int

    def absorb(self, detection: Detection, frame_index: int) -> None:
        self.score, self.outline, self.seen_at = detection.score, detection.outline, frame_index
        self.votes = VOTE_MOMENTUM * self.votes + detection.score * detection.distribution
        blend = EMBEDDING_MOMENTUM * self.embedding + (1 - EMBEDDING_MOMENTUM) * detection.embedding
        self.embedding = blend / max(float(np.linalg.norm(blend)), 1e-6)


class Associator:
    def __init__(self) -> None:
        self.tracks: list[Track] = []
        self._ids = itertools.count(1)
        self._last = 0

    def expected_boxes(self) -> np.ndarray:
        return np.array([track.outline.box for track in self.tracks if track.outline], float).reshape(-1, 4)

    def forget_places(self) -> None:
        """After a cut, a place says nothing about who stands in it."""
        for track in self.tracks:
            track.outline = None

    def assign(self, detections: list[Detection], frame_index: int, limit: int) -> list[tuple[Track, Detection]]:
        """Up to `limit` distinct detections, in their given order, each with its track.

        Tracks choose first, so that of several overlapping candidates the one that continues an object survives.
        """
        self.tracks = [track for track in self.tracks if frame_index - track.seen_at <= PATIENCE]
        owners = self._continue_tracks(detections)
        for detection in detections:
            if detection not in owners and detection.may_start_track and not any(map(detection.overlaps, owners)):
                owners[detection] = None
        pairs = []
        for detection in [each for each in detections if each in owners][:limit]:
            track = owners[detection] or self._start_track(detection)
            track.absorb(detection, frame_index)
            pairs.append((track, detection))
        self._last = frame_index
        return pairs

    def _continue_tracks(self, detections: list[Detection]) -> dict[Detection, Track | None]:
        """Best pairs first."""
        gains = np.array(
            [
                [_gain(each, track) - STALE * (track.seen_at != self._last) for track in self.tracks]
                for each in detections
            ]
        )
        owners: dict[Detection, Track | None] = {}
        while gains.size and gains.max() > 0:
            row, column = np.unravel_index(gains.argmax(), gains.shape)
            detection, track = detections[row], self.tracks[column]
            # Two established objects may nest, as when people embrace. A doubtful one, or a twin, is one object.
            established = NEST and detection.score > NEST and gains[row, column] > NEST_GAIN
            if not any(map(detection.is_twin_of if established else detection.overlaps, owners)):
                owners[detection] = track
                gains[:, column] = -np.inf
            gains[row] = -np.inf
        return owners

    def _start_track(self, detection: Detection) -> Track:
        track = Track(next(self._ids), 0, np.zeros_like(detection.distribution), detection.embedding, None, 0)
        self.tracks.append(track)
        return track


def _gain(detection: Detection, track: Track) -> float:
    """v_i(n) less the score of starting a new track. Equation 14's normaliser is in both, and cancels."""
    gain = SHARPNESS * (float(detection.embedding @ track.embedding) - NEW_TRACK_COSINE)
    gain += SCORE_WEIGHT * math.log(max(detection.score, 1e-6))
    iou = detection.outline.iou(track.outline) if track.outline else 0.0
    affinity = class_affinity(detection.distribution, track.votes / max(track.votes.sum(), 1e-12))
    if affinity < SAME_CLASS and iou < SAME_OBJECT_IOU:
        return -np.inf
    if track.outline is None:
        return gain - DISTANCE_WEIGHT
    # Thin objects, such as bicycles, barely overlap themselves after a small error, so their boxes count too.
    here, there = np.array(detection.outline.box, float), np.array(track.outline.box, float)
    overlap = (iou + float(box_iou(here, there)[0, 0])) / 2
    sizes = np.hypot(*(here[2:] - here[:2])) + np.hypot(*(there[2:] - there[:2]))
    distance = np.hypot(*(here[:2] + here[2:] - there[:2] - there[2:])) / sizes  # in mean diagonals
    return float(gain + IOU_WEIGHT * overlap - DISTANCE_WEIGHT * np.log1p(distance))

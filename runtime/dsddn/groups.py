"""Parts a mask that covers several known objects. The network often sees two that touch as one."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from runtime.dsddn.association import Track
from runtime.dsddn.detector import PART_SHARE, Detection
from runtime.dsddn.planes import Outline

SURE = 0.9  # only objects with this score are kept apart; lesser ones are often parts of one
SMALLEST_SHARE = 0.25  # of the group
ALONE_IOU = 0.7  # one object that explains the mask this well has hidden the others
LONGEST = 30  # frames for which objects are kept apart without the network's agreement


def _members(group: Detection, tracks: Sequence[Track], frame_index: int) -> dict[Track, Outline]:
    members = {
        track: track.outline
        for track in tracks
        if track.outline
        and track.score > SURE
        and frame_index - track.alone_at <= LONGEST
        and track.votes.argmax() == group.distribution.argmax()
        and group.outline.overlap(track.outline)
        > max(PART_SHARE * track.outline.area, SMALLEST_SHARE * group.outline.area)
    }
    return {} if any(group.outline.iou(outline) > ALONE_IOU for outline in members.values()) else members


def part_groups(detections: list[Detection], visible: Sequence[Track], frame_index: int) -> list[Detection]:
    """Each pixel of a group goes to the member that was expected nearest to it."""
    parted = []
    for detection in detections:
        members = _members(detection, visible, frame_index)
        if len(members) < 2:
            parted.append(detection)
            continue
        outside = [(~outline.inside).view(np.uint8) for outline in members.values()]
        nearest = np.argmin([cv2.distanceTransform(each, cv2.DIST_L1, 3) for each in outside], axis=0)
        for index, track in enumerate(members):
            plane = detection.plane * (nearest == index)
            piece = replace(detection, plane=plane, outline=Outline(plane), embedding=track.embedding)
            parted.append(replace(piece, may_start_track=False, from_group=True))
    return parted

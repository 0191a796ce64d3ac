"""Masks, ids and labels drawn on a frame."""

import colorsys

import cv2
import numpy as np

from runtime.result import Result

_GOLDEN_RATIO = 0.618034  # steps round the hue circle that keep neighbouring ids far apart


def _colour(track_id: int) -> tuple[int, ...]:
    return tuple(round(255 * part) for part in colorsys.hsv_to_rgb(track_id * _GOLDEN_RATIO % 1, 0.75, 1))


def draw(frame: np.ndarray, result: Result) -> np.ndarray:
    """An annotated copy of a BGR frame."""
    picture = frame.copy()
    scale = max(0.4, max(frame.shape) / 1800)
    thickness = max(1, round(1.5 * scale))
    boxes = result.xyxy.round().astype(int).tolist()
    for row, (left, top, right, bottom) in enumerate(boxes):
        colour = _colour(int(result.ids[row]))
        if result.masks is None:
            cv2.rectangle(picture, (left, top), (right, bottom), colour, thickness)
            continue
        region, mask = picture[top:bottom, left:right], result.masks[row, top:bottom, left:right].view(np.uint8)
        cv2.copyTo(cv2.transform(region, np.column_stack([np.eye(3) * 0.6, np.multiply(colour, 0.4)])), mask, region)
        cv2.drawContours(
            region, cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0], -1, colour, thickness
        )
    for row, (track_id, (left, top, _, _)) in enumerate(zip(result.ids.tolist(), boxes, strict=True)):
        text = f"{track_id} {'LOST' if result.lost[row] else result.labels[row]}"
        (width, height), descent = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, scale, thickness)
        left, baseline = max(0, min(left, frame.shape[1] - width)), max(top - descent, height + 1)
        cv2.rectangle(picture, (left, baseline - height - 1), (left + width, baseline + descent), _colour(track_id), -1)
        cv2.putText(picture, text, (left, baseline), cv2.FONT_HERSHEY_SIMPLEX, scale, (0, 0, 0), thickness, cv2.LINE_AA)
    return picture

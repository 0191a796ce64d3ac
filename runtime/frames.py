"""The check that every frame passes before a pipeline sees it."""

import cv2
import numpy as np

from runtime.errors import InputError

MAX_SIDE = 16384


def as_bgr(frame: object) -> np.ndarray:
    """A contiguous [H, W, 3] uint8 array. Grey and BGRA frames are converted."""
    if not isinstance(frame, np.ndarray):
        hint = " OpenCV returns None when a read fails." if frame is None else ""
        raise InputError(f"A frame must be a NumPy array, not {type(frame).__name__}.{hint}")
    if frame.dtype == np.uint16:
        raise InputError(
            "A frame must be uint8, not 16-bit: only you know how many bits the camera fills. "
            "For 16 of them pass (frame >> 8).astype(np.uint8); for 12, shift by 4."
        )
    if frame.dtype != np.uint8:
        raise InputError(f"A frame must be uint8 from 0 to 255, not {frame.dtype}. Scale and convert it first.")
    channels = frame.shape[2] if frame.ndim == 3 else 1
    if frame.ndim not in (2, 3) or channels not in (1, 3, 4) or not frame.size:
        raise InputError(f"A frame must be height x width x 3 (BGR), grey or BGRA, not of shape {frame.shape}.")
    if max(frame.shape) > MAX_SIDE:
        raise InputError(
            f"The frame is {frame.shape[1]} x {frame.shape[0]}; the limit is {MAX_SIDE} a side. Shrink it."
        )
    frame = np.ascontiguousarray(frame)
    return frame if channels == 3 else cv2.cvtColor(frame, cv2.COLOR_GRAY2BGR if channels == 1 else cv2.COLOR_BGRA2BGR)

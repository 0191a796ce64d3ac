"""What files and streams both ask of PyAV. It is slow to import, so that waits until one is opened."""

from collections.abc import Callable
from typing import Any

import numpy as np


def open_container(address: str, **options: Any) -> Any:
    import av

    try:
        return av.open(address, **options)
    except UnicodeDecodeError:  # before version 19, which has no such option, from a title that is not UTF-8
        options["metadata_errors"] = "replace"
        return av.open(address, **options)


def bgr_converter() -> Callable[[Any], np.ndarray]:
    """Gives a decoded frame's pixels, upright: phones store portrait video on its side, with a tag."""
    from av.video.reformatter import VideoReformatter

    reformatter = VideoReformatter()  # one for all frames, as it is slow to set up

    def convert(frame: Any) -> np.ndarray:
        pixels = reformatter.reformat(frame, format="bgr24", threads=1).to_ndarray()
        return np.ascontiguousarray(np.rot90(pixels, round(frame.rotation / 90)))

    return convert

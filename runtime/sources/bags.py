"""Image topics of ROS 1 and ROS 2 bags."""

from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from runtime.errors import EdgetrackError, InputError
from runtime.images import decode_image
from runtime.sources.protocol import Frames, usable_fps

_RAW, _COMPRESSED = "sensor_msgs/msg/Image", "sensor_msgs/msg/CompressedImage"
# Bytes to a pixel, and the conversion. OpenCV names a Bayer pattern by its second row, and ROS by its first.
_ENCODINGS = {
    **dict.fromkeys(("bgr8", "8uc3"), (3, None)),
    **dict.fromkeys(("mono8", "8uc1"), (1, cv2.COLOR_GRAY2BGR)),
    **dict.fromkeys(("yuv422", "uyvy"), (2, cv2.COLOR_YUV2BGR_UYVY)),
    **dict.fromkeys(("yuv422_yuy2", "yuyv"), (2, cv2.COLOR_YUV2BGR_YUY2)),
    "rgb8": (3, cv2.COLOR_RGB2BGR),
    "bgra8": (4, cv2.COLOR_BGRA2BGR),
    "rgba8": (4, cv2.COLOR_RGBA2BGR),
    "bayer_rggb8": (1, cv2.COLOR_BayerBG2BGR),
    "bayer_bggr8": (1, cv2.COLOR_BayerRG2BGR),
    "bayer_gbrg8": (1, cv2.COLOR_BayerGR2BGR),
    "bayer_grbg8": (1, cv2.COLOR_BayerGB2BGR),
}


def is_bag(path: Path) -> bool:
    if path.is_dir():
        return (path / "metadata.yaml").is_file() and any(map(is_bag, filter(Path.is_file, path.iterdir())))
    return path.is_file() and path.name.lower().removesuffix(".zstd").endswith((".bag", ".mcap", ".db3"))


@contextmanager
def _opened(path: Path) -> Iterator[Any]:
    try:
        from rosbags.highlevel import AnyReader
        from rosbags.typesys import Stores, get_typestore
    except ImportError as error:
        raise InputError(
            'Reading a ROS bag needs rosbags. In edgetrack\'s folder, run: pip install ".[ros]"'
        ) from error
    try:
        with AnyReader([path], default_typestore=get_typestore(Stores.LATEST)) as reader:
            yield reader
    except EdgetrackError:
        raise
    except Exception as error:  # each of its formats and compressions has errors of its own
        raise InputError(f"{path} is not a whole ROS bag ({error}). Copy it again, or reindex it.") from error


def _messages(reader: Any, topic: str, start: int = 0) -> Iterator[tuple[Any, int]]:
    for connection, recorded, content in islice(reader.messages(reader.topics[topic].connections), start, None):
        yield reader.deserialize(content, connection.msgtype), recorded


def _encoding(message: Any) -> str:
    return str(message.encoding if hasattr(message, "encoding") else message.format).lower()


def _shows_pictures(message: Any) -> bool:
    """Depth comes on image topics too."""
    encoding = _encoding(message)
    return encoding in _ENCODINGS if hasattr(message, "encoding") else "depth" not in encoding and "16" not in encoding


def _pixels(message: Any, name: str) -> np.ndarray:
    if not hasattr(message, "encoding"):
        return decode_image(message.data, f"A message of {name}")
    size, conversion = _ENCODINGS[_encoding(message)]
    rows = message.data.reshape(message.height, message.step)[:, : message.width * size]
    image = rows.reshape(message.height, message.width, size)
    return image.copy() if conversion is None else cv2.cvtColor(image, conversion)


class BagTopic:
    def __init__(self, path: Path, topic: str, length: int, fps: float) -> None:
        self.name, self.topic, self.fps, self._path = f"{path}:{topic}", topic, fps, path
        self.length: int | None = length

    def frames(self, start: int = 0) -> Frames:
        with _opened(self._path) as reader:
            for message, recorded in _messages(reader, self.topic, start):
                stamp = message.header.stamp
                yield _pixels(message, self.name), stamp.sec + stamp.nanosec / 1e9 or recorded / 1e9


def bag_topics(path: Path) -> list[BagTopic]:
    """Those that hold 8-bit pictures."""
    topics, others = [], []
    with _opened(path) as reader:
        for name, info in sorted(reader.topics.items()):
            if info.msgtype not in (_RAW, _COMPRESSED) or not info.msgcount:
                continue
            messages, times = zip(*islice(_messages(reader, name), 10), strict=True)
            if _shows_pictures(messages[0]):
                fps = 1e9 * (len(times) - 1) / max(1, times[-1] - times[0])
                topics.append(BagTopic(path, name, info.msgcount, usable_fps(fps)))
            else:
                others.append(f" {name} is {_encoding(messages[0])}.")
    if not topics:
        raise InputError(f"{path} has no image topic in JPEG, PNG or {', '.join(_ENCODINGS)}.{''.join(others)}")
    return topics

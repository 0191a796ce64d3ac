"""From what a user typed to a source."""

import os
import re
from functools import partial
from pathlib import Path

from runtime.arguments import user_path
from runtime.errors import InputError
from runtime.images import IMAGE_SUFFIXES, list_images
from runtime.options import check_number
from runtime.sources.bags import BagTopic, bag_topics, is_bag
from runtime.sources.feeds import camera_feed, gstreamer_feed, stream_feed
from runtime.sources.images import ImageSequence
from runtime.sources.live import PATIENCE, LiveSource
from runtime.sources.protocol import Source
from runtime.sources.video import VideoFile

_STREAM = re.compile(r"(rtsps?|rtmps?|https?|udp|tcp|rtp|srt)://", re.I)


def _live_feed(address: str, patience: float) -> LiveSource | None:
    if found := _STREAM.match(address):
        return LiveSource(address, partial(stream_feed, found[0].lower() + address[found.end() :]), patience)
    if " ! " in address and "appsink" in address:
        return LiveSource(f"the pipeline {address.split()[0]}", partial(gstreamer_feed, address), patience)
    if found := re.fullmatch(r"(?:/dev/video)?([0-9]{1,3})", address):
        return LiveSource(f"camera {found[1]}", partial(camera_feed, int(found[1])), patience)
    if address.startswith("/dev/v4l/"):  # these names survive replugging, which numbers do not
        return LiveSource(address, partial(camera_feed, address), patience)
    return None


def open_live(address: str | int, patience: float = PATIENCE) -> LiveSource:
    """A camera by its number or device, a stream by its URL, or a GStreamer pipeline that ends in `appsink`."""
    check_number("patience", patience, 0)
    if source := _live_feed(str(address), patience):
        return source
    raise InputError(f"{address} is not a camera's number, a stream's URL or a GStreamer pipeline.")


def _topic(path: Path, wanted: str | None) -> BagTopic:
    topics = bag_topics(path)
    chosen = [each for each in topics if wanted is None or each.topic.strip("/") == wanted.strip("/")]
    if len(chosen) != 1:
        raise InputError(f"Choose an image topic of {path} with --topic: {', '.join(each.topic for each in topics)}.")
    return chosen[0]


def open_source(source: str | Path | int, topic: str | None = None, patience: float = PATIENCE) -> Source:
    """A video, an image, a folder of images or a ROS bag by its path, or anything that `open_live` takes."""
    check_number("patience", patience, 0)
    path = user_path(source)
    # Unlike Path's, these take an address that is too long to be a file's name.
    exists = str(source) != "" and (os.path.isfile(path) or os.path.isdir(path))  # noqa: PTH112, PTH113
    if exists and is_bag(path):
        return _topic(path, topic)
    if topic is not None:
        raise InputError(f"--topic is for ROS bags, and {source} is none.")
    if not exists and (live := _live_feed(str(source), patience)):
        return live
    if not exists:
        raise InputError(f"There is no file or folder at {source}. Give a video, a folder, a camera's number or a URL.")
    if path.is_dir():
        return ImageSequence(str(path), list_images(path))
    return ImageSequence(str(path), [path]) if path.suffix.lower() in IMAGE_SUFFIXES else VideoFile(path)

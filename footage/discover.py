"""Finds the clips under a path: a video, a folder of images, a ROS bag, or a dataset in any of the usual layouts."""

from collections.abc import Iterator
from pathlib import Path

from footage.annotations import blaming, entries, find_image_root, frame_names
from runtime.errors import InputError
from runtime.images import list_images, visible_entries
from runtime.sources.bags import bag_topics, is_bag
from runtime.sources.images import ImageSequence
from runtime.sources.opening import open_source
from runtime.sources.protocol import Source
from runtime.sources.video import VideoFile

VIDEO_SUFFIXES = {".mp4", ".m4v", ".mov", ".mkv", ".avi", ".webm", ".mpg", ".mpeg", ".ts", ".mts", ".wmv"}


def find_clips(path: Path) -> list[Source]:
    """In a tree such as UAV123, YouTube-VIS or DAVIS, each video is a clip and so is each folder of images."""
    if is_bag(path):
        return list(bag_topics(path))
    if path.is_dir():
        if clips := list(_walk(path, set())):
            return clips
        raise InputError(f"{path} holds no videos or images, at any depth.")
    if not path.is_file():
        raise InputError(f"There is no file or folder at {path}.")
    return read_youtube_vis(path) if path.suffix.lower() == ".json" else [open_source(path)]


def _walk(folder: Path, visited: set[Path]) -> Iterator[Source]:
    visited.add(folder.resolve())
    if images := list_images(folder):
        yield ImageSequence(str(folder), images)
    for entry in visible_entries(folder):
        if is_bag(entry):
            yield from bag_topics(entry)
        elif entry.is_dir():
            # DAVIS keeps its masks, which are images too, under Annotations.
            if not entry.name.lower().startswith("annotations") and entry.resolve() not in visited:
                yield from _walk(entry, visited)
        elif entry.suffix.lower() in VIDEO_SUFFIXES:
            yield VideoFile(entry)


def read_youtube_vis(path: Path) -> list[Source]:
    """The videos that the file lists. Annotations are not needed: the validation file has none."""
    with blaming(path, "YouTube-VIS"):
        videos = list(map(frame_names, entries(path, "videos.item")))
        if not videos:
            raise KeyError("videos")
        root = find_image_root(path, videos[0][0])
        return [ImageSequence(str((root / names[0]).parent), [root / name for name in names]) for names in videos]

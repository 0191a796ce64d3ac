"""A folder of images, as a source."""

from collections.abc import Sequence
from pathlib import Path

from runtime.errors import InputError
from runtime.images import IMAGE_SUFFIXES, read_image
from runtime.sources.protocol import DEFAULT_FPS, Frames


class ImageSequence:
    def __init__(self, name: str, paths: Sequence[Path]) -> None:
        if not paths:
            raise InputError(f"{name} holds no images ({', '.join(sorted(IMAGE_SUFFIXES))}).")
        self.name, self.paths, self.fps = name, paths, DEFAULT_FPS
        self.length: int | None = len(paths)

    def frames(self, start: int = 0) -> Frames:
        for index in range(start, len(self.paths)):
            yield read_image(self.paths[index]), index / self.fps

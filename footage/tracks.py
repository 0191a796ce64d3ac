"""Datasets of single targets: OTB's, UAV123's and GOT-10k's layouts."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from footage.box_files import read_boxes, read_rows
from runtime.errors import InputError
from runtime.images import IMAGE_SUFFIXES, list_images, visible_entries

_TRUTH = re.compile(r"groundtruth(?:_rect)?(?:\.(\d+))?\.txt", re.IGNORECASE)
# The OTB sequences whose boxes cover only a part of their folder, by the number of the first and last frame.
_OTB_SPANS = {"david": (300, 770), "football1": (1, 74), "freeman3": (1, 460), "freeman4": (1, 283), "diving": (1, 215)}
_UAV_LATE_STARTS = {"bird1_2": 775, "bird1_3": 1573, "uav1_3": 2473}  # at 30 frames/s


@dataclass(frozen=True)
class Track:
    """One target in one sequence. Its frames are listed on first use, so a large dataset opens quickly."""

    name: str
    folder: Path
    truth: Path
    span: tuple[int, int] | None = None  # the numbers of its first and last frame, where it is not the whole folder

    @cached_property
    def boxes(self) -> np.ndarray:
        """[N, 4], NaN where the target is absent. GOT-10k's test split gives the first row alone."""
        boxes = read_boxes(self.truth)
        for name, absent in (("absence.label", 1), ("cover.label", 0)):  # GOT-10k's
            if (path := self.truth.with_name(name)).is_file():
                if len(labels := read_rows(path, 1)[:, 0]) != len(boxes):
                    raise InputError(f"{path} has {len(labels)} rows, but {self.truth.name} has {len(boxes)}.")
                boxes[labels == absent] = np.nan
        return boxes

    @property
    def present(self) -> np.ndarray:
        return ~np.isnan(self.boxes[:, 0])

    @cached_property
    def frames(self) -> Sequence[Path]:
        if not self.folder.is_dir():
            raise InputError(f"{self.truth} has no frames: there is no folder {self.folder}.")
        frames = list_images(self.folder)
        numbers = [int(path.stem) if path.stem.isdecimal() else None for path in frames]
        if self.span:
            first, last = self.span
            frames = [path for path, number in zip(frames, numbers, strict=True) if number and first <= number <= last]
        if frames and None not in numbers:
            first, last = self.span or (int(frames[0].stem), int(frames[-1].stem))
            if missing := sorted(set(range(first, min(last, first + 2 * len(frames)) + 1)).difference(numbers)):
                raise InputError(f"{self.folder} lacks frame {missing[0]}, which {self.truth.name} needs.")
        if not frames or len(self.boxes) not in (1, len(frames)):
            raise InputError(f"{self.truth} has {len(self.boxes)} rows, but {self.folder} has {len(frames)} frames.")
        return frames


def _entry(folder: Path, name: str) -> Path | None:
    return next((each for each in visible_entries(folder) if each.name.lower() == name.lower()), None)


def _uav_tracks(annotations: Path, frames: Path) -> Iterator[Track]:
    """`car1_2` is a span of the folder `car1`. It starts on the last frame of `car1_1`."""
    last_frame: dict[str, int] = {}
    for truth in visible_entries(annotations):
        if truth.suffix.lower() == ".txt":
            folder, _, part = truth.stem.rpartition("_")
            if not part.isdecimal():
                yield Track(truth.stem, frames / truth.stem, truth)
                continue
            if (first := _UAV_LATE_STARTS.get(truth.stem)) and annotations.name.lower().endswith("10fps"):
                first = (first - 1) // 3 + 1
            if not (first := first or (1 if part == "1" else last_frame.get(f"{folder}_{int(part) - 1}"))):
                raise InputError(f"{truth} starts where {folder}_{int(part) - 1}.txt ends, and that file is missing.")
            last_frame[truth.stem] = first + len(read_boxes(truth)) - 1
            yield Track(truth.stem, frames / folder, truth, (first, last_frame[truth.stem]))


def _walk(folder: Path, visited: set[Path]) -> Iterator[Track]:
    visited.add(folder.resolve())
    if (annotations := _entry(folder, "anno")) and (frames := _entry(folder, "data_seq")):
        # UAV20L shares UAV123's frames. It is read only when it is named, or each frame would count twice.
        for name in ("UAV123", "UAV123_10fps"):
            if subset := _entry(annotations, name):
                yield from _uav_tracks(subset, _entry(frames, name) or frames / name)
        return
    entries = visible_entries(folder)
    # OTB's Human4 comes with an empty file for a first target that it does not have.
    truths = [(each, found[1]) for each in entries if (found := _TRUTH.fullmatch(each.name)) and each.stat().st_size]
    for truth, number in truths:
        name = folder.absolute().name + (f".{number}" if len(truths) > 1 else "")
        images = _entry(folder, "img")
        yield Track(name, images or folder, truth, _OTB_SPANS.get(name.lower()) if images else None)
    for entry in [] if truths else entries:
        if entry.suffix.lower() not in IMAGE_SUFFIXES and entry.is_dir() and entry.resolve() not in visited:
            yield from _walk(entry, visited)


def find_tracks(path: Path) -> list[Track]:
    """The annotated targets under a folder, if any. `UAV123/anno/UAV20L` names that subset alone."""
    if not path.is_dir():
        return []
    if (parent := path.absolute().parent).name.lower() == "anno":
        name = "UAV123" if path.name.upper() == "UAV20L" else path.name
        return list(_uav_tracks(path, parent.parent / "data_seq" / name))
    return list(_walk(path, set()))

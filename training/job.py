"""What `edgetrack train` was asked for, and what each model makes of it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from torch import Tensor

from footage.scenes import Dataset
from footage.tracks import Track
from networks.checkpoint import Description
from training.recipe import Objective


@dataclass(frozen=True)
class Request:
    """The command's options of the same names."""

    model: str
    preset: str | None
    part: str
    data: list[Path]
    partial: list[Path]
    checkpoint: Path | None
    scratch: bool
    credit: list[str]
    seed: int
    views: int
    cache: Path
    size: tuple[int, int] | None
    train_classes: bool
    teacher: Path | None
    frames: int

    @property
    def starts_afresh(self) -> bool:
        """Only the edge presets ship weights to go on from."""
        return self.checkpoint is None and (self.scratch or self.preset not in (None, "edge"))

    def credits(self, sources: Sequence[Dataset | list[Track]]) -> list[str]:
        marks = [" (model-labelled)" * (isinstance(each, Dataset) and each.model_labelled) for each in sources]
        names = [path.absolute().name + mark for path, mark in zip(self.data + self.partial, marks, strict=True)]
        return self.credit + [name for name, mark in zip(names, marks, strict=True) if mark or not self.credit]


@dataclass(frozen=True)
class Job:
    objective: Objective
    weights: Callable[[], Mapping[str, Tensor]]  # what the checkpoint holds
    description: Description
    samples: int  # in the data, so that a run does not resume on other data

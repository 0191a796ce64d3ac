"""The annotated scenes of a run, with their classes and instances numbered as the network knows them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from footage.davis import CLASS_NAME
from footage.scenes import MAX_INSTANCES, Dataset, Scene
from footage.shelf import Shelf
from runtime.errors import InputError


@dataclass(frozen=True)
class Example:
    scene: Scene
    classes: list[int]  # of each of the scene's masked instances
    first_instance: int  # instances are numbered across the whole training set, for the track loss
    exhaustive: bool  # every object of every class is annotated, so the rest is known to be background

    def tensors(self) -> dict[str, Tensor]:
        return {
            "classes": torch.tensor(self.classes + [0] * (MAX_INSTANCES - len(self.classes))),
            "first_instance": torch.tensor(self.first_instance),
            "exhaustive": torch.tensor(self.exhaustive),
        }


def class_names(datasets: Sequence[Dataset]) -> list[str]:
    """In the order of the files' own categories."""
    names = [name for dataset in datasets for name in dataset.categories.values() or [CLASS_NAME]]
    return list(dict.fromkeys(names))


def collect_examples(whole: Sequence[Dataset], partial: Sequence[Dataset], classes: Sequence[str]) -> Shelf[Example]:
    def examples() -> Iterator[Example]:
        count = 0
        for number, dataset in enumerate([*whole, *partial]):
            for scene in dataset.scenes:
                if masked := scene.masked():
                    exhaustive = number < len(whole) and len(masked) == len(scene.instances)
                    yield Example(scene, [classes.index(each.name) for each in masked], count, exhaustive)
                    count += len(masked)

    if not len(found := Shelf(examples())):
        raise InputError(
            "The data holds no masks, which dsddn needs. `edgetrack label` makes them from boxes or video."
        )
    return found

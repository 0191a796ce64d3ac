"""What the training loop is given: an objective, and how to descend it."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from numpy.random import Generator
from torch import Tensor, nn

Batch = dict[str, Tensor]
Rates = Sequence[tuple[Sequence[nn.Module | None], float]]  # the parts to train, with their peak learning rates


def warm_cosine(progress: float) -> float:
    return min(1, 0.05 + 40 * progress) * (1 + math.cos(math.pi * progress)) / 2


@dataclass(frozen=True)
class Recipe:
    steps: int
    batch: int  # samples in one pass
    passes: int = 1  # in one step, shared among the processes
    optimiser: str = "adamw"  # or "sgd", with a momentum of 0.9
    weight_decay: float = 0.05
    schedule: Callable[[float], float] = warm_cosine  # from the share of steps done to a factor on the rates
    clip: float = 2.0  # the gradient's greatest norm


class Objective(nn.Module):
    """`draw` makes a batch from a seed alone, perhaps in a worker. `forward` returns the named terms of its loss."""

    recipe: Recipe

    def draw(self, rng: Generator, size: int) -> Batch:
        raise NotImplementedError

    def rates(self) -> Rates:
        raise NotImplementedError

"""What a pipeline may ask of a backend."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, Protocol, TypeVar

import numpy as np

Tensor = Any  # opaque: it may live on a GPU, so only the backend that made it can read it
Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


class Backend(Protocol):
    def run(self, graph: str, inputs: Mapping[str, Tensor | np.ndarray]) -> dict[str, Tensor]:
        """The outputs stay valid until the same graph runs again."""

    def fetch(self, tensor: Tensor) -> np.ndarray:
        """The tensor on the host, as an array that the caller may keep."""

    def ring(self, like: Tensor, slots: int) -> Tensor:
        """Zeros of shape [slots, *like.shape], which live as long as the backend."""

    def store(self, ring: Tensor, slot: int, tensor: Tensor) -> None: ...

    def each(self, work: Callable[[Item], Outcome], items: Sequence[Item]) -> list[Outcome]:
        """Does independent pieces of work, which run graphs, side by side if this backend can."""

    def close(self) -> None: ...


class OneByOne:
    def each(self, work: Callable[[Item], Outcome], items: Sequence[Item]) -> list[Outcome]:
        return list(map(work, items))


class HostTensors(OneByOne):
    """The tensor half of `Backend`, for those whose tensors are NumPy arrays."""

    def fetch(self, tensor: np.ndarray) -> np.ndarray:
        return tensor

    def ring(self, like: np.ndarray, slots: int) -> np.ndarray:
        return np.zeros((slots, *like.shape), like.dtype)

    def store(self, ring: np.ndarray, slot: int, tensor: np.ndarray) -> None:
        ring[slot] = tensor

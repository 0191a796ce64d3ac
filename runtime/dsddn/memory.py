"""The encodings and queries of the last computed frames, in rings that the backend owns."""

from collections.abc import Mapping

import numpy as np

from runtime.backends.protocol import Backend, Tensor

REMEMBERED = ("encoding", "queries", "confidence")


def span_for(similarity: float) -> int:
    """Equation 3: the faster the motion, the more past frames help."""
    return 10 if similarity < 0.5 else 5 if similarity < 0.8 else 3


class Memory:
    def __init__(self, backend: Backend, slots: int) -> None:
        self._backend, self._slots = backend, slots
        self._rings: dict[str, Tensor] = {}
        self._stored = 0

    def clear(self) -> None:
        self._stored = 0

    def inputs(self, current: Mapping[str, Tensor], span: int) -> dict[str, Tensor]:
        """The temporal graph's view of the past: the rings, their slots newest first, and which of those count."""
        if not self._rings:
            self._rings = {name: self._backend.ring(current[name], self._slots) for name in REMEMBERED}
        ages = np.arange(self._slots, dtype=np.int32)
        return {f"past_{name}": ring for name, ring in self._rings.items()} | {
            "slots": (self._stored - 1 - ages) % np.int32(self._slots),
            "span": (ages < min(span, self._stored)).astype(np.float32),
        }

    def remember(self, current: Mapping[str, Tensor]) -> None:
        for name, ring in self._rings.items():
            self._backend.store(ring, self._stored % self._slots, current[name])
        self._stored += 1

"""What a tracker reports for one frame."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from runtime.errors import EdgetrackError


class Geometry(Protocol):
    """Where the objects are. Full-size masks are costly, so they are made only on request."""

    def boxes(self) -> np.ndarray: ...

    def masks(self) -> np.ndarray | None: ...


@dataclass(eq=False)
class Result:
    """One row per object, in the frame's own pixels. Later calls on the tracker never change it."""

    ids: np.ndarray  # [N] int64
    scores: np.ndarray  # [N] float32
    labels: list[str]
    class_ids: np.ndarray  # [N] int64: each label's place in the bundle's classes
    lost: np.ndarray  # [N] bool: a held box, not a measured one
    age: np.ndarray  # [N] int64: frames since the network last saw the object
    reused: bool  # the gate skipped the network
    timings: dict[str, float]  # milliseconds by stage
    _geometry: Geometry = field(repr=False)

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def xyxy(self) -> np.ndarray:
        """[N, 4] float32: left, top, right, bottom. Right and bottom are one past the last pixel."""
        return self._geometry.boxes()

    @cached_property
    def xywh(self) -> np.ndarray:
        """[N, 4] float32: left, top, width, height."""
        return np.hstack([self.xyxy[:, :2], self.xyxy[:, 2:] - self.xyxy[:, :2]])

    @cached_property
    def masks(self) -> np.ndarray | None:
        """[N, H, W] bool, or None from a tracker that gives only boxes."""
        return self._geometry.masks()

    def to_supervision(self) -> Any:
        """A `supervision.Detections`. Its `data` holds `class_name`, `lost` and `age`."""
        try:
            from supervision import Detections
        except ImportError as error:
            raise EdgetrackError(f"to_supervision needs {error.name}. Run: pip install supervision") from error
        data: dict[str, Any] = {"class_name": np.array(self.labels, str), "lost": self.lost, "age": self.age}
        return Detections(self.xyxy, self.masks, self.scores, self.class_ids, self.ids, data)

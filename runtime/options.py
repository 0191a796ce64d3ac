"""The settings that a user may pass to a tracker, and their checks."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from runtime.errors import InputError

REUSE_MODES = ("flow", "hybrid", "offset", "copy")


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}.")


def check_number(name: str, value: Any, low: float, high: float = math.inf, whole: bool = False) -> None:
    is_number = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    if not (is_number and low <= value <= high):
        bounds = f"of {low} or more" if high == math.inf else f"from {low} to {high}"
        raise InputError(f"{name} must be a {'whole ' if whole else ''}number {bounds}, not {value!r}.")


@dataclass(frozen=True)
class Options:
    """See `Tracker` for their meaning."""

    gate: bool = True
    gate_threshold: float | None = None
    max_reuse: int | None = None
    reuse: str = "flow"
    classes: Sequence[str] | None = None
    score_threshold: float = 0.7
    max_instances: int = 10
    steady: bool = False
    # The rest switch parts of a model off, for `edgetrack ablate`.
    appearance_weight: float | None = None  # siamdual's lambda; None weighs each frame by APCE
    span: int | None = None  # DSDDN's past frames; None follows the motion
    cues: tuple[str, ...] = ("embedding", "overlap", "class")  # what DSDDN's association goes by

    def __post_init__(self) -> None:
        for name in ("gate", "steady"):
            if not isinstance(value := getattr(self, name), Integral | np.bool_) or value not in (True, False):
                raise InputError(f"{name} must be True or False, not {value!r}.")
        if self.gate_threshold is not None:
            check_number("gate_threshold", self.gate_threshold, 0, 1)
        if self.max_reuse is not None:
            check_number("max_reuse", self.max_reuse, 0, whole=True)
        check_choice("reuse", self.reuse, REUSE_MODES)
        check_number("score_threshold", self.score_threshold, 0, 1)
        check_number("max_instances", self.max_instances, 1, 100, whole=True)

    def gate_limits(self, threshold: float, max_reuse: int) -> tuple[float, int]:
        """The gate's threshold and its longest run, given a model's own defaults."""
        return (
            threshold if self.gate_threshold is None else self.gate_threshold,
            max_reuse if self.max_reuse is None else self.max_reuse,
        )

    def wanted(self, known: Sequence[str]) -> list[bool]:
        """For each of a model's classes, whether it is to be reported. Letter case is ignored."""
        if self.classes is None:
            return [True] * len(known)
        names = [self.classes] if isinstance(self.classes, str) else self.classes
        if not isinstance(names, Collection) or not len(names):
            raise InputError(f"classes must list at least one name, or be None for all, not {names!r}.")
        chosen = {str(name).strip().casefold() for name in names}
        if unknown := chosen - {name.casefold() for name in known}:
            raise InputError(f"This bundle has no class {sorted(unknown)}. Its classes are: {', '.join(known)}.")
        return [name.casefold() in chosen for name in known]

"""Each labelled frame is put on disk at once, so that an interrupted run loses nothing."""

import hashlib
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from runtime.atomic import write_atomically

Objects = list[dict[str, Any]]  # each has a class `name` and a run-length `mask`


class Journal:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def labels(self, image: np.ndarray, settings: object, make: Callable[[], Objects]) -> Objects:
        """Entries go by the pixels and the settings, so that a changed run never takes up stale labels."""
        digest = hashlib.sha256(repr((image.shape, settings)).encode() + image.tobytes()).hexdigest()
        if not (entry := self.folder / f"{digest[:32]}.json").exists():
            write_atomically(entry, json.dumps(make()).encode())
        return json.loads(entry.read_bytes())

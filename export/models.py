"""The models that can be exported."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

from export import dsddn, siamdual, trdimp
from export.exportable import Exportable

# Each takes the preset, the checkpoint, the class names and the input's size. None is the default.
LOADERS: dict[str, Callable[[str | None, Path | None, Sequence[str] | None, tuple[int, int] | None], Exportable]] = {
    "dsddn": dsddn.load,
    "trdimp": partial(trdimp.load, "trdimp"),
    "trsiam": partial(trdimp.load, "trsiam"),
    "siamdual": siamdual.load,
}

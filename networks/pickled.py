"""Reads what `torch.save` wrote, without running any object that is pickled in it."""

import pickle
import re
from collections import OrderedDict
from pathlib import Path
from typing import Any, BinaryIO

import torch
from torch import Tensor

_MOST_STAND_INS = 32
_ZIP = b"PK\x03\x04"
_COUNT_BYTES = 8


class _StandIn:
    """Takes the place of a pickled class or function, and does nothing."""

    def __init__(self, *_: object) -> None:
        pass

    def __setstate__(self, _: object) -> None:
        pass


def _load_archive(path: Path) -> Any:
    """Training scripts pickle their settings beside the weights. PyTorch names one such object at each refusal."""
    names: list[str] = []
    while True:
        try:
            with torch.serialization.safe_globals([(_StandIn, name) for name in names]):
                return torch.load(path, map_location="cpu", weights_only=True)
        except pickle.UnpicklingError as error:
            refused = re.search(r"Unsupported global: GLOBAL (\S+)", str(error))
            if not refused or len(names) == _MOST_STAND_INS:
                raise
            names.append(refused[1])


def _view(storage: Tensor, offset: int, shape: tuple[int, ...], strides: tuple[int, ...], *_: object) -> Tensor:
    return torch.as_strided(storage, shape, strides, offset)


_KNOWN = {
    "collections.OrderedDict": OrderedDict,
    "torch._utils._rebuild_tensor": _view,
    "torch._utils._rebuild_tensor_v2": _view,
    "torch._utils._rebuild_parameter": lambda tensor, *_: tensor,
    **{
        f"torch.{kind}Storage": getattr(torch, kind.lower())
        for kind in ("Double", "Float", "Half", "BFloat16", "Long", "Int", "Short", "Bool")
    },
    "torch.CharStorage": torch.int8,
    "torch.ByteStorage": torch.uint8,
}


class _Unpickler(pickle.Unpickler):
    """Imports nothing. Its tensors are views of `storages`, which are still to be filled."""

    def __init__(self, file: BinaryIO, room: int = 0) -> None:
        """`room` is how many bytes the storages may take."""
        super().__init__(file, encoding="utf-8")
        self._room = room
        self.storages: dict[str, Tensor] = {}

    def find_class(self, module: str, name: str) -> Any:
        return _KNOWN.get(f"{module}.{name}", _StandIn)

    def persistent_load(self, saved: Any) -> Tensor:
        _, dtype, key, _, count, part = saved
        if key not in self.storages:
            self._room -= count * dtype.itemsize
            if self._room < 0 or part is not None:
                raise ValueError("A storage is not in the file whole.")
            self.storages[key] = torch.zeros(count, dtype=dtype)
        return self.storages[key]


def _load_stream(file: BinaryIO, size: int) -> Any:
    """The format before PyTorch 1.6, which TrDiMP's authors used, and which PyTorch opens only by running it.

    It is five pickles (a magic number, a version, the system, the content, its storages' keys), and then each storage
    as a count and its values.
    """
    if _Unpickler(file).load() != torch.serialization.MAGIC_NUMBER:
        raise ValueError("PyTorch did not write this file.")
    for _ in range(2):
        _Unpickler(file).load()
    reader = _Unpickler(file, room=size)
    content = reader.load()
    for key in _Unpickler(file).load():
        storage, count = reader.storages.pop(key), int.from_bytes(file.read(_COUNT_BYTES), "little")
        filled = file.readinto(storage.view(torch.uint8).numpy())  # type: ignore[attr-defined]
        if (count, filled) != (len(storage), storage.nbytes):
            raise ValueError("A storage is cut short.")
    if reader.storages:
        raise ValueError("A storage is missing.")
    return content


def load_inert(path: Path) -> Any:
    """Tensors and plain containers come back as they were saved, and any other object as an empty stand-in."""
    with path.open("rb") as file:
        is_archive = file.peek(len(_ZIP)).startswith(_ZIP)
        return _load_archive(path) if is_archive else _load_stream(file, path.stat().st_size)

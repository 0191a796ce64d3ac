"""A list that lives in a temporary file, so that memory does not grow with a dataset."""

import os
import pickle
import shutil
import tempfile
import weakref
from array import array
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Generic, TypeVar

Item = TypeVar("Item")


def _discard(folder: str, owner: int) -> None:
    if os.getpid() == owner:  # a forked worker shares the file, and ends first
        shutil.rmtree(folder, ignore_errors=True)


class Shelf(Generic[Item]):
    """Only this program writes the file, in a folder that no other user can enter, so unpickling it is safe."""

    def __init__(self, items: Iterable[Item]) -> None:
        folder = tempfile.mkdtemp(prefix="edgetrack-")
        weakref.finalize(self, _discard, folder, os.getpid())
        self._path, self._offsets = Path(folder, "items"), array("q")
        with self._path.open("wb") as file:
            for item in items:
                self._offsets.append(file.tell())
                pickle.dump(item, file)

    def __len__(self) -> int:
        return len(self._offsets)

    def __getitem__(self, index: int) -> Item:
        with self._path.open("rb") as file:
            file.seek(self._offsets[index])
            return pickle.load(file)

    def __iter__(self) -> Iterator[Item]:
        return map(self.__getitem__, range(len(self)))

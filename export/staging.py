"""A bundle is written beside its destination and swapped in whole, so a failed export harms nothing."""

import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from runtime.bundle import MANIFEST, Bundle
from runtime.errors import BundleError, InputError


def _own_files(folder: Path) -> set[str]:
    """The files of the bundle in `folder`, which may also be absent or empty."""
    if not folder.exists() or (folder.is_dir() and not any(folder.iterdir())):
        return set()
    try:
        return {MANIFEST, *Bundle(folder).digests}
    except BundleError as error:
        raise InputError(f"{folder} exists and is not a bundle that can be replaced. Choose another --out.") from error


@contextmanager
def staged(destination: Path) -> Iterator[Path]:
    """Yields an empty folder that becomes `destination` on success. A user's own files in the old one are kept."""
    destination = destination.resolve()
    replaced = _own_files(destination)
    token = uuid.uuid4().hex[:8]
    new, old = (destination.with_name(f".{destination.name}.{token}.{state}") for state in ("partial", "old"))
    new.mkdir(parents=True)
    try:
        yield new
        if destination.exists():
            ours = replaced | {entry.name for entry in new.iterdir()}
            shutil.copytree(
                destination,
                new,
                symlinks=True,
                dirs_exist_ok=True,
                ignore=lambda at, _: ours if Path(at) == destination else (),
            )
            destination.rename(old)
        new.rename(destination)
    finally:
        if old.exists() and not destination.exists():
            old.rename(destination)
        for leftover in (new, old):
            shutil.rmtree(leftover, ignore_errors=True)

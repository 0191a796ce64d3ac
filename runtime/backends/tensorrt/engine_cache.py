"""Engines on disk. Each is valid only for the graph, plugin, TensorRT version and GPU that built it."""

import hashlib
import logging
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from runtime.arguments import user_path
from runtime.atomic import write_atomically
from runtime.backends.tensorrt.libraries import ROOT, plugin_digest
from runtime.bundle import Bundle
from runtime.errors import BackendError

logger = logging.getLogger("edgetrack")
_DIGEST_BYTES = 32


@dataclass(frozen=True)
class EnginePolicy:
    cache_dir: str | Path | None = None
    build: bool = True

    @property
    def folder(self) -> Path:
        if self.cache_dir is not None:
            return user_path(self.cache_dir)
        return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "edgetrack", "engines")


def _read_sealed(path: Path) -> bytes | None:
    """The content, or None if the file is absent or not as it was written."""
    try:
        sealed = path.read_bytes()
    except OSError:
        return None
    content = sealed[_DIGEST_BYTES:]
    return content if hashlib.sha256(content).digest() == sealed[:_DIGEST_BYTES] else None


def _write_sealed(path: Path, content: bytes) -> None:
    write_atomically(path, hashlib.sha256(content).digest() + content)


def _key(*parts: str) -> str:
    return hashlib.sha256("\0".join(parts).encode()).hexdigest()[:24]


def run_builder(graph: Path, engine: Path, timing_cache: Path, options: Sequence[str] = ()) -> str:
    """Builds in a child process, and returns its log. A builder can abort, and keeps memory that a robot needs."""
    command = [sys.executable, "-m", "runtime.backends.tensorrt.builder", graph, engine, timing_cache, *options]
    path = os.pathsep.join(filter(None, (str(ROOT), os.environ.get("PYTHONPATH"))))
    child = subprocess.run(
        list(map(str, command)),
        env=os.environ | {"PYTHONPATH": path},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        check=False,
    )
    if child.returncode:
        # TensorRT's first error is the cause; those after it often mislead.
        lines = child.stdout.strip().splitlines() or [f"the builder ended with status {child.returncode}"]
        cause = next((line for line in lines if line.startswith(("[E]", "[!]"))), lines[-1])
        raise BackendError(
            f"TensorRT could not build {graph.name}: {cause}\nRun `edgetrack doctor` to check the install."
        )
    return child.stdout


class EngineCache:
    def __init__(self, policy: EnginePolicy, platform: str) -> None:
        """`platform` names the TensorRT version and the GPU."""
        self._policy, self._platform = policy, platform

    def _path(self, bundle: Bundle, file: str, plugin: bool) -> Path:
        key = _key(bundle.digests.get(file, ""), plugin_digest() if plugin else "", self._platform)
        return self._policy.folder / f"{Path(file).stem}-{key}.engine"

    def read(self, bundle: Bundle, file: str, plugin: bool) -> bytes | None:
        return _read_sealed(self._path(bundle, file, plugin))

    def build(self, bundle: Bundle, file: str, plugin: bool) -> bytes:
        folder = self._policy.folder
        if not self._policy.build:
            raise BackendError(
                f"{folder} holds no sound engine of {file} for {self._platform}, and building is switched off. "
                f"Run `edgetrack build {bundle.folder}` with the same cache folder first."
            )
        logger.warning("Building a TensorRT engine of %s. This happens once, and can take minutes.", file)
        # TensorRT keys the timings inside on each layer, so all graphs share them.
        timings = folder / f"timings-{_key(plugin_digest(), self._platform)}.cache"
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix=".building-", dir=folder) as scratch:
                new_engine, new_timings = Path(scratch, "engine"), Path(scratch, "timings")
                if known := _read_sealed(timings):
                    new_timings.write_bytes(known)
                run_builder(bundle.file(file), new_engine, new_timings, ["--plugin"] * plugin)
                plan = new_engine.read_bytes()
                _write_sealed(self._path(bundle, file, plugin), plan)
                if new_timings.exists():
                    _write_sealed(timings, new_timings.read_bytes())
        except OSError as error:
            raise BackendError(f"Cannot write engines in {folder}: {error}. Choose another cache_dir.") from error
        return plan

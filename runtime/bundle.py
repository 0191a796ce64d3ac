"""Reads a bundle: a folder of ONNX graphs that `manifest.json` describes. docs/bundle.md gives the format."""

import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from runtime.arguments import user_path
from runtime.atomic import write_atomically
from runtime.errors import BundleError, EdgetrackError

FORMAT_VERSION = 1
MANIFEST, CALIBRATION = "manifest.json", "calibration.json"
LARGEST_SETTING = 4096
_REMEDY = "Copy the bundle again, or export it anew."


@dataclass(frozen=True)
class ModelSpec:
    """What a pipeline must know about the network behind its graphs."""

    model: str
    classes: list[str]
    settings: dict[str, int]

    @property
    def follows_box(self) -> bool:
        """Whether it is given its targets, and does not find them."""
        return "target" in self.settings


@dataclass(frozen=True)
class Variant:
    """One complete set of graphs, for one backend at one precision."""

    backend: str
    precision: str
    plugin: bool
    graphs: dict[str, str]  # graph name to file
    tolerances: dict[str, float]  # graph name to the relative error that its self-check allows

    @property
    def name(self) -> str:
        return f"{self.backend}-{self.precision}" + "-plugin" * self.plugin


def file_digest(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            digest.update(block)
    return digest.hexdigest()


def _seal(manifest: dict[str, Any]) -> str:
    """A hash of the content, not of the text, so that saving the file in another style does not break it."""
    content = {key: value for key, value in manifest.items() if key != "seal"}
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def write_manifest(folder: Path, manifest: dict[str, Any]) -> None:
    write_atomically(folder / MANIFEST, json.dumps(manifest | {"seal": _seal(manifest)}, indent=1).encode() + b"\n")


def _variant(entry: Any) -> Variant:
    graphs = {graph: str(file) for graph, file in entry["graphs"].items()}
    tolerances = {graph: float(entry["tolerances"][graph]) for graph in graphs}
    return Variant(str(entry["backend"]), str(entry["precision"]), bool(entry["plugin"]), graphs, tolerances)


class Bundle:
    def __init__(self, folder: str | Path) -> None:
        self.folder = user_path(folder)
        self._verified: set[str] = set()
        path = self.folder / MANIFEST
        if not path.is_file():
            raise BundleError(f"{self.folder} is not a bundle: it has no {MANIFEST}. Make one with `edgetrack export`.")
        try:
            self.manifest: dict[str, Any] = json.loads(path.read_bytes())
            if (version := self.manifest["format_version"]) > FORMAT_VERSION:
                raise BundleError(f"{path} has format {version}; this edgetrack reads up to {FORMAT_VERSION}. Upgrade.")
            if "seal" in self.manifest and self.manifest["seal"] != _seal(self.manifest):
                raise BundleError(f"{path} was altered after the export. {_REMEDY}")
            settings = {name: int(value) for name, value in self.manifest["settings"].items()}
            if not all(0 <= value <= LARGEST_SETTING for value in settings.values()):
                raise ValueError(f"settings {settings}")
            self.spec = ModelSpec(str(self.manifest["model"]), list(map(str, self.manifest["classes"])), settings)
            self.preset = str(self.manifest["preset"])
            self.random_weights = bool(self.manifest["random_weights"])
            self.variants = list(map(_variant, self.manifest["variants"]))
            self.host_graphs: list[str] = list(map(str, self.manifest["host_graphs"]))
            self.float_graphs: list[str] = list(map(str, self.manifest.get("float_graphs", self.host_graphs)))
            self.self_check = str(self.manifest["self_check"])
            self.digests: dict[str, str] = dict(self.manifest["files"])
        except (OSError, ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError) as error:
            raise BundleError(f"{path} is damaged ({type(error).__name__}: {error}). {_REMEDY}") from error

    @contextmanager
    def blamed(self) -> Iterator[None]:
        """A manifest without a seal may not fit its graphs, which shows only once they run."""
        try:
            yield
        except Exception as error:
            if isinstance(error, EdgetrackError) or "seal" in self.manifest:
                raise
            cause = f"{type(error).__name__}: {error}"
            raise BundleError(f"The manifest of {self.folder} does not fit its graphs ({cause}). {_REMEDY}") from error

    def file(self, name: str) -> Path:
        """The path of one of the bundle's files, once its content is seen to match the manifest."""
        if name not in self.digests or PurePosixPath(name).is_absolute() or ".." in name or "\\" in name or ":" in name:
            raise BundleError(f"The manifest of {self.folder} names {name!r}, which is not one of its files. {_REMEDY}")
        path = self.folder / name
        if name not in self._verified:
            try:
                if file_digest(path) != self.digests[name]:
                    raise BundleError(f"{path} is truncated or altered: its hash is not the manifest's. {_REMEDY}")
            except OSError as error:
                raise BundleError(f"Cannot read {path}: {error.strerror}. {_REMEDY}") from error
            self._verified.add(name)
        return path

    def graph_files(self, variant: Variant) -> dict[str, Path]:
        return {graph: self.file(name) for graph, name in variant.graphs.items()}

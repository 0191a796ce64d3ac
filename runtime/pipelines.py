"""The pipeline of each model."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from runtime.backends.protocol import Backend
from runtime.box.pipeline import MATCHERS, BoxPipeline
from runtime.box.steady import SteadyBoxPipeline
from runtime.bundle import ModelSpec
from runtime.dsddn.pipeline import DsddnPipeline
from runtime.dsddn.steady import SteadyDsddnPipeline
from runtime.errors import BundleError
from runtime.options import Options
from runtime.result import Result


class Pipeline(Protocol):
    """Crops, keeps state and decides. It reaches its network only through a backend."""

    def update(self, frame: np.ndarray, must_compute: bool = False) -> Result: ...

    def warm_up(self) -> None: ...

    def reset(self) -> None: ...

    def close(self) -> None: ...


Maker = Callable[[ModelSpec, Backend, Options], Pipeline]
# Each model's pipeline, and its steady one.
PIPELINES: dict[str, tuple[Maker, Maker]] = {"dsddn": (DsddnPipeline, SteadyDsddnPipeline)}
PIPELINES |= dict.fromkeys(MATCHERS, (BoxPipeline, SteadyBoxPipeline))


def make_pipeline(spec: ModelSpec, backend: Backend, options: Options) -> Pipeline:
    if spec.model not in PIPELINES:
        raise BundleError(f"This edgetrack runs {', '.join(PIPELINES)}, not {spec.model!r}. Upgrade it.")
    return PIPELINES[spec.model][bool(options.steady)](spec, backend, options)

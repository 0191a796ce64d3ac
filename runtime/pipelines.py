"""The pipeline of each model."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from runtime.backends.protocol import Backend
from runtime.box.pipeline import MATCHERS, BoxPipeline
from runtime.bundle import ModelSpec
from runtime.dsddn.pipeline import DsddnPipeline
from runtime.errors import BundleError
from runtime.options import Options
from runtime.result import Result


class Pipeline(Protocol):
    """Crops, keeps state and decides. It reaches its network only through a backend."""

    def update(self, frame: np.ndarray, must_compute: bool = False) -> Result: ...

    def warm_up(self) -> None: ...

    def reset(self) -> None: ...


PIPELINES: dict[str, Callable[[ModelSpec, Backend, Options], Pipeline]] = {"dsddn": DsddnPipeline}
PIPELINES |= dict.fromkeys(MATCHERS, BoxPipeline)


def make_pipeline(spec: ModelSpec, backend: Backend, options: Options) -> Pipeline:
    if spec.model not in PIPELINES:
        raise BundleError(f"This edgetrack runs {', '.join(PIPELINES)}, not {spec.model!r}. Upgrade it.")
    return PIPELINES[spec.model](spec, backend, options)

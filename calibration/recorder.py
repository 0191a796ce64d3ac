"""A backend that notes what the pipeline feeds each graph, and the replay that drives it."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from calibration.samples import Stretch
from runtime.backends.protocol import Backend, HostTensors
from runtime.box.pipeline import BoxPipeline
from runtime.bundle import ModelSpec
from runtime.options import Options
from runtime.pipelines import make_pipeline
from runtime.result import Result
from runtime.self_check import Arrays


class Recorder(HostTensors):
    """Wraps a host backend. It keeps every input of the graphs in `keep_all`, and the last input of the others."""

    def __init__(self, backend: Backend, keep_all: Collection[str] = ()) -> None:
        self._backend, self._keep_all = backend, keep_all
        self.inputs: dict[str, list[Arrays]] = defaultdict(list)

    def run(self, graph: str, inputs: Mapping[str, np.ndarray]) -> Arrays:
        if graph not in self._keep_all:
            self.inputs[graph].clear()
        self.inputs[graph].append({name: array.copy() for name, array in inputs.items()})  # rings are overwritten
        return self._backend.run(graph, inputs)

    def close(self) -> None:
        self._backend.close()


def replay(spec: ModelSpec, backend: Backend, stretches: Sequence[Stretch], options: Options) -> list[list[Result]]:
    """Tracks each stretch from a fresh start, through the pipeline that users deploy."""
    pipeline = make_pipeline(spec, backend, options)
    results = []
    for stretch in stretches:
        pipeline.reset()
        if isinstance(pipeline, BoxPipeline):
            pipeline.add(stretch.frames[0], stretch.box)
        results.append([pipeline.update(frame) for frame in stretch.frames])
    return results

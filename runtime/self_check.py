"""Replays a bundle's stored inputs, and compares the outputs with those that PyTorch gave at export."""

import math
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from runtime.backends.protocol import Backend
from runtime.bundle import Bundle, Variant
from runtime.errors import BackendError

Arrays = dict[str, np.ndarray]


def relative_error(actual: np.ndarray, expected: np.ndarray) -> float:
    """RMS of the difference over RMS of what was expected. Infinite for a wrong shape or a NaN."""
    if actual.shape != expected.shape or not np.isfinite(actual).all():
        return math.inf
    # The floor is for outputs that are rightly near zero, such as the confidences on an empty scene.
    return math.sqrt(
        np.square(actual - expected, dtype=float).mean() / max(np.square(expected, dtype=float).mean(), 0.01)
    )


def worst_error(actual: Mapping[str, np.ndarray], expected: Mapping[str, np.ndarray]) -> tuple[float, str]:
    """The largest relative error among a graph's outputs, and that output's name."""
    return max((relative_error(actual[name], array), name) for name, array in expected.items())


def write_examples(path: Path, examples: Mapping[str, tuple[Arrays, Arrays]]) -> None:
    """`examples` maps each graph to its inputs and outputs."""
    arrays = {
        f"{graph}/{side}/{name}": array
        for graph, pair in examples.items()
        for side, named in zip(("inputs", "outputs"), pair, strict=True)
        for name, array in named.items()
    }
    np.savez(path, **arrays)  # type: ignore[arg-type]


def read_example(path: Path, graph: str) -> tuple[Arrays, Arrays]:
    with np.load(path, allow_pickle=False) as stored:
        inputs, outputs = (
            {key.removeprefix(prefix): stored[key] for key in stored.files if key.startswith(prefix)}
            for prefix in (f"{graph}/inputs/", f"{graph}/outputs/")
        )
    return inputs, outputs


def example_error(backend: Backend, path: Path, graph: str) -> tuple[float, str]:
    inputs, expected = read_example(path, graph)
    return worst_error({name: backend.fetch(each) for name, each in backend.run(graph, inputs).items()}, expected)


def self_check(backend: Backend, bundle: Bundle, variant: Variant) -> None:
    for graph in variant.graphs:
        error, output = example_error(backend, bundle.file(bundle.self_check), graph)
        if error > variant.tolerances[graph]:
            raise BackendError(
                f"{variant.name} computes graph {graph!r} wrongly on this machine: output {output!r} is off by "
                f"{error:.3g}, and {variant.tolerances[graph]:.3g} is allowed. Choose another precision or backend."
            )

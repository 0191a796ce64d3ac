"""`edgetrack ablate`: the papers' ablations that need no other weights."""

import argparse
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

import numpy as np

from benchmarks.evaluation.command import print_trials
from benchmarks.evaluation.suite import Suite
from runtime.backends.onnx_runtime import OnnxRuntimeBackend
from runtime.backends.select import PRECISIONS, choose_variants
from runtime.bundle import Bundle
from runtime.errors import InputError
from runtime.options import REUSE_MODES, Options, check_choice
from runtime.pipelines import make_pipeline

_CUES = Options.cues
ABLATIONS: dict[str, dict[str, dict[str, Options]]] = {
    "dsddn": {
        "tau": {f"tau {each}": Options(gate_threshold=each) for each in (0.6, 0.8, 1.0)},
        "span": {f"span {each}": Options(span=each) for each in (3, 5, 10)},
        "reuse": {mode: Options(reuse=mode) for mode in REUSE_MODES if mode != Options.reuse},
        "temporal": {"no past": Options(span=0)},
        "cues": {f"no {cue}": Options(cues=tuple(each for each in _CUES if each != cue)) for cue in _CUES},
    },
    "siamdual": {
        "branches": {"appearance": Options(appearance_weight=1.0), "semantic": Options(appearance_weight=0.0)},
        "lambda": {"lambda 0.5": Options(appearance_weight=0.5)},
    },
}


class _SharedStages(OnnxRuntimeBackend):
    """Pipelines that go frame by frame together ask the same of the stateless stages. Those are computed once."""

    def __init__(self, graphs: Mapping[str, Path]) -> None:
        super().__init__(graphs)
        self._last: dict[str, tuple[np.ndarray, dict[str, np.ndarray]]] = {}

    def run(self, graph: str, inputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        if graph not in ("backbone", "spatial"):
            return super().run(graph, inputs)
        (given,) = inputs.values()
        if graph not in self._last or not np.array_equal(self._last[graph][0], given):
            self._last[graph] = given, super().run(graph, inputs)
        return dict(self._last[graph][1])


def add_arguments(parser: argparse.ArgumentParser) -> None:
    known = "; ".join(f"{model}: {', '.join(names)}" for model, names in ABLATIONS.items())
    parser.add_argument("bundle", type=Path)
    parser.add_argument("data", type=Path, help="annotated data, as for `eval`")
    parser.add_argument("names", nargs="*", help=f"default: all ({known})")
    parser.add_argument("--precision", choices=PRECISIONS, default="auto")


def main(arguments: argparse.Namespace) -> None:
    bundle = Bundle(arguments.bundle)
    if not (ablations := ABLATIONS.get(bundle.spec.model)):
        raise InputError(f"{bundle.spec.model}'s ablation needs other weights: train --preset edge-plain, and eval it.")
    settings = {"default": Options()}
    for name in arguments.names or ablations:
        check_choice("An ablation", name, ablations)
        settings |= ablations[name]
    suite, variant = Suite(arguments.data, bundle.spec), choose_variants(bundle, "onnxruntime", arguments.precision)[0]
    with closing(_SharedStages(bundle.graph_files(variant))) as backend:
        outcomes = suite.run([make_pipeline(bundle.spec, backend, options) for options in settings.values()])
    print_trials([suite.score(name, outcomes, index) for index, name in enumerate(settings)], with_speed=False)

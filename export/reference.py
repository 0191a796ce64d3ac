"""What PyTorch does on the check clip: the tracks to match, and real inputs and outputs of every graph."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain, takewhile

import numpy as np

from calibration.recorder import Recorder, replay
from calibration.samples import Stretch, choose_stretches
from export.eager import EagerBackend
from export.exportable import Exportable
from footage.targets import Clip
from runtime.errors import ExportError
from runtime.options import Options
from runtime.result import Result
from runtime.self_check import Arrays

UNGATED = Options(gate=False)
SURE_SCORE = 0.4
Examples = dict[str, tuple[Arrays, Arrays]]  # each graph's inputs and outputs


@dataclass(frozen=True)
class Reference:
    stretches: list[Stretch]
    results: list[list[Result]]
    examples: Examples


def record_examples(model: Exportable, stretch: Stretch) -> Examples:
    """The last call of each graph on a stretch. With no score threshold, every graph runs even on an empty scene."""
    eager = EagerBackend(model.graphs)
    recorder = Recorder(eager)
    replay(model.spec, recorder, [stretch], Options(gate=False, score_threshold=0, max_instances=2))
    return {graph: (calls[-1], eager.run(graph, calls[-1])) for graph, calls in recorder.inputs.items()}


def _while_sure(results: list[Result]) -> list[Result]:
    """Once a target is in doubt, the least rounding sends a track another way, which says nothing of the export."""
    return [results[0], *takewhile(lambda each: each.scores[0] > SURE_SCORE, results[1:])]


def run_reference(model: Exportable, clips: Sequence[Clip], frames: int) -> Reference:
    count = max(1, frames // (3 if model.spec.follows_box else 6))
    stretches = choose_stretches(clips, count, length=max(2, frames // count), step=2, phase=0.25)
    results = replay(model.spec, EagerBackend(model.graphs), stretches, UNGATED)
    if model.credits and not any(len(result) for stretch in results for result in stretch):
        raise ExportError(
            "The network finds no object in the footage, so nothing can be calibrated or checked on it. "
            "Give --calib footage that shows objects of the model's classes."
        )
    if model.spec.follows_box:
        results = list(map(_while_sure, results))
        stretches = [
            replace(each, frames=each.frames[: len(kept)]) for each, kept in zip(stretches, results, strict=True)
        ]
        longest = max(stretches, key=lambda each: len(each.frames))
        return Reference(stretches, results, record_examples(model, replace(longest, frames=longest.frames[:2])))
    frames_and_results = (zip(each.frames, found, strict=True) for each, found in zip(stretches, results, strict=True))
    busiest, _ = max(chain.from_iterable(frames_and_results), key=lambda pair: len(pair[1]))
    # The frame and then the frame moved a little, so that the gate has a difference and the memory a past.
    moving = replace(stretches[0], frames=[np.roll(busiest, 4, axis=1), busiest])
    return Reference(stretches, results, record_examples(model, moving))

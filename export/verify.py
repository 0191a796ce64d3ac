"""Runs each variant's graphs on the CPU beside PyTorch, and refuses those that stray."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import onnx

from calibration.recorder import replay
from calibration.samples import Stretch
from export.exportable import Exportable
from export.half_check import check_half, hard_frames
from export.parity import Agreement, compare_tracks
from export.reference import UNGATED, Reference, record_examples
from footage.targets import pick_box
from runtime.backends.onnx_runtime import OnnxRuntimeBackend
from runtime.bundle import Variant
from runtime.errors import ExportError
from runtime.result import Result
from runtime.self_check import worst_error

logger = logging.getLogger("edgetrack")

# By precision: the least agreement on tracks, and the most relative error in any one graph's outputs.
TRACK_BUDGETS = {"fp32": 0.98, "fp16": 0.9, "int8": 0.7}
GRAPH_BUDGETS = {"fp32": 0.01, "fp16": 0.05, "int8": 0.5}
LABEL_BUDGET = 0.8
_REMEDIES = {
    "int8": "Calibrate with --calib on more, and more varied, footage of your scenes, or export without --int8.",
    "fp16": "Check the checkpoint, or export with --no-tensorrt.",
    "fp32": "The export itself is at fault. Please report it, with your versions of torch and onnxruntime.",
}


def _tolerance(error: float, file: str) -> float:
    """What a self-check allows: other hardware rounds differently, but not by much more than was measured here."""
    return round(2 * error + (0.005 if ".fp32." in file else 0.03), 4)


def _agreement(model: Exportable, reference: Reference, results: list[list[Result]]) -> Agreement:
    if not model.spec.follows_box:
        return compare_tracks(reference.results, results)
    # A near tie between two peaks sends one stretch another way on any rounding. A faulty graph shows in most of them.
    stretches = [
        compare_tracks([expected], [found]) for expected, found in zip(reference.results, results, strict=True)
    ]
    return sorted(stretches, key=lambda each: each.iou)[len(stretches) // 2]


def _judge(variant: Variant, errors: Mapping[str, float], agreement: Agreement, random_weights: bool) -> None:
    precision = variant.precision
    logger.info(
        "  %-18s track IoU %.3f (needs %.2f), labels %.3f, worst graph error %.2g",
        *(variant.name, agreement.iou, TRACK_BUDGETS[precision], agreement.labels, max(errors.values())),
    )
    faults = [
        f"graph {name!r} is off by {error:.3g}" for name, error in errors.items() if error > GRAPH_BUDGETS[precision]
    ]
    # Random weights score every query alike, so the least rounding reshuffles their tracks.
    if not random_weights and (agreement.iou < TRACK_BUDGETS[precision] or agreement.labels < LABEL_BUDGET):
        faults.append(f"its tracks agree at IoU {agreement.iou:.3f} and on {agreement.labels:.0%} of labels")
    if faults:
        raise ExportError(
            f"{variant.name} is too far from PyTorch: {'; '.join(faults)}. "
            f"No bundle was written. {_REMEDIES[precision]}"
        )


def verify_variants(
    folder: Path, model: Exportable, variants: Sequence[Variant], reference: Reference
) -> dict[str, Any]:
    """Fills in each variant's tolerances, and returns the measured parity by variant."""
    parity: dict[str, Any] = {}
    tolerances: dict[str, dict[str, float]] = {}
    for variant in variants:
        # A CPU cannot run the plugin, so its graphs share the figures of the same graphs in plain operators.
        key = "|".join(variant.graphs.values()).replace(".plugin.", ".")
        if key not in tolerances:
            backend = OnnxRuntimeBackend({graph: folder / file for graph, file in variant.graphs.items()})
            errors = {
                graph: worst_error(backend.run(graph, inputs), outputs)[0]
                for graph, (inputs, outputs) in reference.examples.items()
            }
            agreement = _agreement(model, reference, replay(model.spec, backend, reference.stretches, UNGATED))
            _judge(variant, errors, agreement, not model.credits)
            parity[variant.name] = asdict(agreement) | {
                "graph_errors": {key: round(each, 6) for key, each in errors.items()}
            }
            tolerances[key] = {graph: _tolerance(error, variant.graphs[graph]) for graph, error in errors.items()}
        variant.tolerances.update(tolerances[key])
    return parity


def verify_half(folder: Path, model: Exportable, variant: Variant, reference: Reference) -> dict[str, float]:
    """Each FP16 graph's worst error under true FP16 rounding."""
    frames = hard_frames(model.spec.settings["width"], model.spec.settings["height"])
    box = pick_box(frames["black"])
    examples = {"real": reference.examples} | {
        kind: record_examples(model, Stretch([frame], box)) for kind, frame in frames.items()
    }
    errors = {  # a box tracker stops at a blank crop, so some of its graphs never meet one
        name: check_half(
            name,
            onnx.load(folder / variant.graphs[name]),
            {kind: each[name] for kind, each in examples.items() if name in each},
        )
        for name, graph in model.graphs.items()
        if graph.half
    }
    logger.info(
        "  %-18s finite on real, black, white and noise frames; worst error %.2g", "FP16 rounding", max(errors.values())
    )
    return {name: round(error, 6) for name, error in errors.items()}

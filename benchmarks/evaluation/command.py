"""`edgetrack eval`: a bundle's accuracy and speed on annotated data, by precision and gate threshold."""

import argparse
import json
import logging
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from benchmarks.evaluation.report import write_report
from benchmarks.evaluation.submission import write_got10k, write_youtube_vis
from benchmarks.evaluation.suite import Suite, Trial
from benchmarks.table import format_table
from footage.scenes import Dataset
from runtime.atomic import write_atomically
from runtime.backends.select import BACKENDS, PRECISIONS, choose_variants
from runtime.bundle import Bundle
from runtime.errors import InputError
from runtime.hardware import describe_hardware
from runtime.options import Options, check_number
from runtime.outputs.paths import check_outputs
from runtime.tracker import Tracker

logger = logging.getLogger("edgetrack")
REPORTED_THRESHOLDS = (None, 1.0, 0.5)


def _threshold(text: str) -> float | None:
    return {"default": None, "off": 1.0}[text] if text in ("default", "off") else float(text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("bundle", type=Path)
    add("data", type=Path, help="a YouTube-VIS or COCO file, or a folder like DAVIS, OTB, UAV123 or GOT-10k")
    add("--precision", choices=PRECISIONS, nargs="+", help="default: auto, or with --report all in the bundle")
    add("--gate-threshold", type=_threshold, nargs="+", metavar="T",
        help="numbers, `default` or `off` (default: default, or with --report also off and 0.5)")  # fmt: skip
    add("--backend", choices=BACKENDS, default="auto")
    add("--threads", type=int)
    add("--steady", type=float, metavar="FPS", help="use the steady mode, with frames coming at this rate")
    add("--report", type=Path, metavar="FILE.html", help="write a page with plots and the worst sequences")
    add("--json", type=Path, metavar="FILE", help="write every figure, also by sequence")
    add(
        "--submission", type=Path, metavar="FILE.zip", help="write the first setting's results for the dataset's server"
    )


def print_trials(trials: Sequence[Trial], with_speed: bool = True) -> None:
    columns = [trial.row() | (trial.speeds() if with_speed else {}) for trial in trials]
    rows = [
        {"figure": name} | {trial.name: each.get(name) for trial, each in zip(trials, columns, strict=True)}
        for name in columns[0]
    ]
    print(format_table(rows))


def _settings(bundle: Bundle, arguments: argparse.Namespace) -> list[tuple[str, float | None]]:
    backend = (
        "tensorrt" if choose_variants(bundle, arguments.backend, "auto")[0].backend == "tensorrt" else "onnxruntime"
    )
    held = [each for each in PRECISIONS if any(v.backend == backend and v.precision == each for v in bundle.variants)]
    precisions = arguments.precision or (held if arguments.report else ["auto"])
    precisions = [choose_variants(bundle, backend, each)[0].precision for each in precisions]
    thresholds = arguments.gate_threshold or (REPORTED_THRESHOLDS if arguments.report else [None])
    return list(
        dict.fromkeys((each, Options(gate_threshold=gate).gate_threshold) for each in precisions for gate in thresholds)
    )


def main(arguments: argparse.Namespace) -> None:
    if arguments.steady is not None:
        check_number("--steady", arguments.steady, 1, 1000)
    bundle = Bundle(arguments.bundle)
    settings, suite = _settings(bundle, arguments), Suite(arguments.data, bundle.spec)
    outputs = [path for path in (arguments.report, arguments.json, arguments.submission) if path]
    check_outputs(outputs, [arguments.data, arguments.bundle])
    categories = suite.data.categories if isinstance(suite.data, Dataset) else None
    if arguments.submission and categories == {}:
        raise InputError("--submission needs a YouTube-VIS file, whose categories and video ids the server goes by.")
    if unknown := sorted(
        {name.casefold() for name in (categories or {}).values()} - set(map(str.casefold, bundle.spec.classes))
    ):
        logger.warning("The bundle cannot name these classes, so their AP is 0: %s.", ", ".join(unknown))

    trials, first = [], None
    for precision, threshold in settings:
        gate = "default" if threshold is None else "off" if threshold == 1 else threshold
        options = {"backend": arguments.backend, "threads": arguments.threads, "gate_threshold": threshold}
        with Tracker(arguments.bundle, precision=precision, steady=bool(arguments.steady), **options) as tracker:
            name = f"{tracker.info.backend} {precision}, gate {gate}"
            outcomes = suite.run([tracker], arguments.steady)
        trials.append(suite.score(name, outcomes))
        first = first or outcomes
    assert first is not None
    print_trials(trials)
    if arguments.submission and categories:
        write_youtube_vis(arguments.submission, (each[0] for each in first), categories)
    elif arguments.submission:
        write_got10k(arguments.submission, (each[0] for each in first))
    hardware = describe_hardware()
    if arguments.json:
        content = {"model": bundle.spec.model, "hardware": hardware, "trials": list(map(asdict, trials))}
        write_atomically(arguments.json, json.dumps(content, indent=1).encode() + b"\n")
    if not trials[0].scores.figures and (arguments.report or not arguments.submission):
        raise InputError(f"{arguments.data} has no annotations to score against. It serves only for --submission.")
    if arguments.report:
        title = f"{bundle.spec.model} ({bundle.preset}) on {arguments.data.absolute().name}"
        setting = f"{len(first)} sequences; " + "; ".join(
            f"{name}: {value}" for name, value in hardware.items() if value
        )
        setting += ". The annotations are model-labelled." * (
            isinstance(suite.data, Dataset) and suite.data.model_labelled
        )
        write_report(arguments.report, title, setting, bundle, trials, (each[0] for each in first))
    for path in outputs:
        print(f"Wrote {path}")

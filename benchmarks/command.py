"""`edgetrack bench`, which `fps.py` also runs: every backend, precision and gate setting, end to end."""

import argparse
import json
import logging
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import cv2

from benchmarks.measure import EAGER, Job, Row, in_new_process
from benchmarks.peers import PEER_FOLDER, box_peers, mask_peers
from benchmarks.power import power_mode
from benchmarks.race import race
from benchmarks.table import format_table
from footage.targets import Clip, find_targets
from runtime.arguments import parse_box, user_path
from runtime.atomic import write_atomically
from runtime.backends import openvino
from runtime.backends.select import BACKENDS, PRECISIONS, choose_variants
from runtime.backends.tensorrt import libraries
from runtime.bundle import Bundle
from runtime.errors import InputError
from runtime.hardware import describe_hardware
from runtime.options import check_number
from runtime.outputs.paths import check_outputs
from runtime.sample import sample_clip
from runtime.tracker import Tracker

logger = logging.getLogger("edgetrack")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("bundle", type=Path)
    add("--source", type=Path, help="a video, or a folder of frames or of clips (default: the sample clip)")
    add("--box", type=parse_box, metavar="X,Y,W,H", help="a box tracker's target (default: annotated, or picked)")
    add("--frames", type=int, default=100, help="the most frames of each clip (default: %(default)s)")
    add("--json", type=Path, metavar="FILE", help="also write the figures here")
    add("--backend", choices=BACKENDS[1:], help="default: all that can run here")
    add("--precision", choices=PRECISIONS[1:], help="default: all in the bundle")
    add("--threads", type=int)
    add("--checkpoint", type=Path, help="for the PyTorch baseline, if the bundle was exported with one")
    add("--peers", type=Path, nargs="?", const=PEER_FOLDER, metavar="FOLDER",
        help="time one configuration beside other trackers, whose files are here (default: %(const)s)")  # fmt: skip
    add("--no-eager", dest="eager", action="store_false", help="leave out the PyTorch baseline")


def _configurations(bundle: Bundle, backend: str | None, precision: str | None) -> list[tuple[str, str, bool]]:
    backends = [backend] if backend else ["onnxruntime"] + ["tensorrt"] * (not libraries.absence())
    held = [(each.backend, each.precision) for each in bundle.variants if not each.plugin]
    if backend == "openvino" or (backend is None and openvino.is_preferred()):
        wanted = [each for name, each in held if name == "onnxruntime" and (backend or precision or each == "int8")]
        held, backends = held + [("openvino", each) for each in wanted], [*backends, "openvino"]
    chosen = [pair for pair in held if pair[0] in backends and precision in (None, pair[1])]
    if backend or not chosen:
        choose_variants(bundle, backend or "auto", precision or "auto")  # raises, with the reason, if it cannot run
    return [(*pair, gate) for pair in chosen for gate in (False, True)]


def _measure(job: Job) -> Row:
    logger.info("Timing %s %s, gate %s.", job.backend, job.precision, "on" if job.gate else "off")
    return in_new_process(job)


def _print_tables(rows: Sequence[Row]) -> None:
    eager = next((row.fps for row in rows if row.backend == EAGER), None)
    names = [
        {
            "backend": row.backend + "+plugin" * row.plugin,
            "precision": row.precision,
            "gated": "yes" if row.gate else "no",
        }
        for row in rows
    ]
    figures = [
        {
            "frames/s": f"{row.fps:.1f}",
            "vs eager": eager and f"{row.fps / eager:.1f}x",
            "p50 ms": f"{row.p50_ms:.1f}",
            "p99 ms": f"{row.p99_ms:.1f}",
            "reused": f"{row.reused:.0%}",
            "peak MB": row.peak_memory_mb and f"{row.peak_memory_mb:.0f}",
            "J/frame": row.joules_per_frame and f"{row.joules_per_frame:.3f}",
        }
        for row in rows
    ]
    stages = [{stage: f"{milliseconds:.1f}" for stage, milliseconds in row.stages_ms.items()} for row in rows]
    print(format_table([name | each for name, each in zip(names, figures, strict=True)]))
    print("\nMean milliseconds a frame, by stage:")
    print(format_table([name | each for name, each in zip(names, stages, strict=True)]))


def _time_configurations(arguments: argparse.Namespace, bundle: Bundle, source: Path) -> Sequence[Any]:
    common = (arguments.bundle, source, arguments.box, arguments.frames, arguments.threads, arguments.checkpoint)
    rows = [_measure(Job(*common, *each)) for each in _configurations(bundle, arguments.backend, arguments.precision)]
    if arguments.eager:
        try:
            rows.insert(0, _measure(Job(*common, EAGER, "fp32", False)))
        except (ModuleNotFoundError, InputError) as error:
            logger.warning("No PyTorch baseline: %s", error)
    print(f"{bundle.spec.model} ({bundle.preset}) on {rows[0].frames} frames of {source.name}\n")
    _print_tables(rows)
    return rows


def _time_peers(arguments: argparse.Namespace, bundle: Bundle, clips: Sequence[Clip]) -> Sequence[Any]:
    folder, threads, follows_box = user_path(arguments.peers), arguments.threads, bundle.spec.follows_box
    if threads:
        cv2.setNumThreads(threads)
    if not (peers := dict(box_peers(folder) if follows_box else mask_peers(folder, threads))):
        raise InputError("No peer can run here. docs/benchmarks.md says where to get them.")
    choice: dict[str, Any] = {"backend": arguments.backend or "auto", "precision": arguments.precision or "auto"}
    with Tracker(arguments.bundle, threads=threads, **choice) as tracker:
        name = f"{tracker.info.model} {tracker.info.backend} {tracker.info.precision}"
        standings = race({name: tracker} | peers, clips, arguments.frames, follows_box)
    if not standings:
        raise InputError("The footage has no frame after the one that gives the box.")
    ours = standings[0]
    table = [
        {
            "tracker": each.name,
            "AUC": each.auc and f"{each.auc:.3f}",
            "frames/s": f"{each.fps:.1f}",
            "ours is": f"{ours.fps / each.fps:.2f}x",
            "in motion": each.fps_in_motion
            and ours.fps_in_motion
            and f"{ours.fps_in_motion / each.fps_in_motion:.2f}x",
        }
        for each in standings
    ]
    print(format_table(table))
    if not follows_box:
        print("YOLO is its untrained network alone, with no resizing, masks or tracking. That flatters it.")
    return standings


def main(arguments: argparse.Namespace) -> None:
    check_number("--frames", arguments.frames, 1, 10**9, whole=True)
    if arguments.threads is not None:
        check_number("--threads", arguments.threads, 1, 1024, whole=True)
    bundle, source = Bundle(arguments.bundle), arguments.source or sample_clip()
    clips = find_targets(source, bundle.spec, arguments.box)  # a bad path is refused before anything is timed
    check_outputs([arguments.json] if arguments.json else [], [source, arguments.bundle])
    hardware = describe_hardware() | {"power mode": power_mode()}
    print("; ".join(f"{name}: {value}" for name, value in hardware.items() if value))
    rows = _time_peers(arguments, bundle, clips) if arguments.peers else _time_configurations(arguments, bundle, source)
    if arguments.json:
        report = {"model": bundle.spec.model, "preset": bundle.preset, "source": str(source)}
        content = report | {"threads": arguments.threads, "hardware": hardware, "rows": list(map(asdict, rows))}
        write_atomically(arguments.json, json.dumps(content, indent=1).encode() + b"\n")

"""The export from start to end: trace, calibrate, derive the variants, verify them, and write the bundle."""

import logging
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from calibration.ranges import Calibration
from calibration.recorder import Recorder, replay
from calibration.samples import choose_stretches, count_frames
from calibration.sensitivity import calibrate_graph
from export.exportable import Exportable
from export.plain_attention import to_plain_operators
from export.reference import UNGATED, run_reference
from export.staging import staged
from export.tracing import trace
from export.variants import Models, write_variants
from export.verify import verify_half, verify_variants
from footage.targets import Clip, find_targets
from runtime.backends.onnx_runtime import OnnxRuntimeBackend
from runtime.bundle import CALIBRATION, FORMAT_VERSION, Variant, file_digest, write_manifest
from runtime.errors import InputError
from runtime.sample import sample_clip
from runtime.self_check import write_examples
from runtime.tracker import Tracker

logger = logging.getLogger("edgetrack")
SELF_CHECK_FILE = "self_check.npz"


@dataclass(frozen=True)
class Request:
    out: Path
    int8: bool = False
    footage: Sequence[Path] = ()
    box: Sequence[float] | None = None  # the target in the first frame of each clip of that footage
    ranges: Path | None = None  # a calibration file to use in place of measuring
    calibration_frames: int = 48
    check_frames: int = 24
    sensitivity: bool = False  # measure each layer even if all fit the budget together
    tensorrt: bool = True
    strip_fp32: bool = False


def _stored_calibration(model: Exportable, request: Request) -> Calibration | None:
    if request.ranges:
        calibration = Calibration.read(request.ranges)
        if calibration.weights != model.weights_digest():
            raise InputError(f"{request.ranges} was measured for other weights. Calibrate anew with --calib.")
        return calibration
    if request.footage or request.sensitivity:
        return None
    shipped = Calibration.read(model.shipped_calibration)
    return shipped if shipped.weights == model.weights_digest() else None


def _calibrate(model: Exportable, fp32: Models, clips: Sequence[Clip], request: Request, source: str) -> Calibration:
    stretches = choose_stretches(clips, max(1, request.calibration_frames // 2), length=2, step=5, phase=0.0)
    count = count_frames(stretches)
    logger.info("Calibrating on %d frames of %s, and measuring which layers INT8 hurts.", count, source)
    plans = {name: graph.int8 for name, graph in model.graphs.items() if graph.int8}
    runnable = {name: to_plain_operators(graph).SerializeToString() for name, graph in fp32.items()}
    recorder = Recorder(OnnxRuntimeBackend(runnable), keep_all=plans)
    replay(model.spec, recorder, stretches, UNGATED)
    graphs = {
        name: calibrate_graph(fp32[name], plan, recorder.inputs[name], to_plain_operators, request.sensitivity)
        for name, plan in plans.items()
    }
    return Calibration(model.weights_digest(), source, count, graphs)


def _finish_bundle(folder: Path, model: Exportable, variants: Sequence[Variant], findings: dict[str, Any]) -> None:
    used = {file for variant in variants for file in variant.graphs.values()}
    for path in folder.glob("*.onnx"):
        if path.name not in used:
            path.unlink()
    manifest = {
        "format_version": FORMAT_VERSION,
        **asdict(model.spec),
        "preset": model.preset,
        "random_weights": not model.credits,
        "weights": model.credits,
        **findings,
        "host_graphs": [name for name, graph in model.graphs.items() if graph.on_host],
        "float_graphs": [name for name, graph in model.graphs.items() if not graph.half],
        "variants": [asdict(variant) for variant in variants],
        "self_check": SELF_CHECK_FILE,
        "files": {path.name: file_digest(path) for path in sorted(folder.iterdir())},
    }
    write_manifest(folder, manifest)


def export_bundle(model: Exportable, request: Request) -> None:
    paths = request.footage or [sample_clip()]
    source = ", ".join(path.absolute().name for path in paths)
    clips = [clip for path in paths for clip in find_targets(path, model.spec, request.box)]
    calibration = _stored_calibration(model, request) if request.int8 else None
    with staged(request.out) as folder:
        logger.info("Tracking %s in PyTorch, for reference.", source)
        reference = run_reference(model, clips, request.check_frames)
        write_examples(folder / SELF_CHECK_FILE, reference.examples)
        logger.info("Writing ONNX graphs for %(width)d x %(height)d (width x height).", model.spec.settings)
        fp32 = {
            name: trace(model.graphs[name].module, inputs, list(outputs))
            for name, (inputs, outputs) in reference.examples.items()
        }
        findings: dict[str, Any] = {"calibration": None}
        if request.int8:
            calibration = calibration or _calibrate(model, fp32, clips, request, source)
            calibration.write(folder / CALIBRATION)
            float_layers = {name: graph.float_layers for name, graph in calibration.graphs.items()}
            findings["calibration"] = {
                "source": calibration.source,
                "frames": calibration.frames,
                "float_layers": float_layers,
            }
            kept = sum(map(len, float_layers.values()))
            logger.info("INT8 ranges are from %s; %d layers stay in float.", calibration.source, kept)
        variants = write_variants(folder, model.graphs, fp32, calibration, request.tensorrt)

        frames = count_frames(reference.stretches)
        logger.info("Agreement with PyTorch on %d frames of %s, run on the CPU:", frames, source)
        parity = {"source": source, "frames": frames, "variants": verify_variants(folder, model, variants, reference)}
        for variant in variants:
            if variant.name == "tensorrt-fp16":
                parity["fp16_rounding_errors"] = verify_half(folder, model, variant, reference)
        kept_variants = [each for each in variants if not (request.strip_fp32 and each.precision == "fp32")]
        _finish_bundle(folder, model, kept_variants, findings | {"parity": parity})
        Tracker(folder, backend="onnxruntime").close()

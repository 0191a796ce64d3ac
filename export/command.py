"""`edgetrack export`, which `to_trt.py` and `to_onnx.py` also run."""

import argparse
import logging
from pathlib import Path

from export.exporter import Request, export_bundle
from export.models import LOADERS
from runtime.arguments import parse_box, parse_size
from runtime.backends.tensorrt import libraries
from runtime.build_command import build_engines
from runtime.errors import BackendError, InputError
from runtime.options import check_number

logger = logging.getLogger("edgetrack")
_RANDOM_WARNING = "*** RANDOM WEIGHTS: this preset ships none. The bundle is for timing only, and tracks nothing. ***"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--model", choices=LOADERS, required=True)
    add("--preset", help="edge (the default), paper or, for dsddn, paper-r101")
    add("--checkpoint", type=Path, metavar="FILE", help="your own weights: safetensors, or a PyTorch state dict")
    add("--class-names", metavar="A,B,C", help="for a checkpoint that does not name its classes")
    add("--size", type=parse_size, metavar="WIDTHxHEIGHT", help="dsddn's input (default: 640x360)")
    add("--out", type=Path, metavar="DIR", help="default: bundles/MODEL")
    add("--int8", action="store_true", help="add INT8 graphs")
    add("--calib", type=Path, nargs="+", action="extend", default=[], metavar="PATH",
        help="footage to calibrate and check on: videos, image folders, YouTube-VIS or UAV123")  # fmt: skip
    add("--box", type=parse_box, metavar="X,Y,W,H",
        help="a box tracker's target in the first frame of --calib (default: its annotations, or picked)")  # fmt: skip
    add("--calib-frames", type=int, default=Request.calibration_frames, metavar="N", help="default: %(default)s")
    add("--check-frames", type=int, default=Request.check_frames, metavar="N", help="default: %(default)s")
    add("--ranges", type=Path, metavar="FILE", help="reuse the calibration.json of an earlier bundle")
    add("--sensitivity", action="store_true", help="measure what INT8 costs in each layer, for `eval`'s report")
    add("--strip-fp32", action="store_true", help="leave out the FP32 variants, for a smaller bundle")
    add("--no-tensorrt", dest="tensorrt", action="store_false", help="write graphs for the CPU only")
    add("--cache-dir", type=Path, help="where TensorRT engines are kept")
    engines = parser.add_mutually_exclusive_group()
    engines.add_argument("--no-engine", action="store_true", help="build no TensorRT engine, even with a GPU")
    engines.add_argument("--require-engine", action="store_true", help="fail if no TensorRT engine can be built")


def _request(arguments: argparse.Namespace) -> Request:
    check_number("--calib-frames", arguments.calib_frames, 2, 2000, whole=True)
    check_number("--check-frames", arguments.check_frames, 2, 240, whole=True)
    if arguments.ranges and not arguments.int8:
        raise InputError("--ranges needs --int8.")
    if arguments.sensitivity and (arguments.ranges or not arguments.int8):
        raise InputError("--sensitivity needs --int8, and measures anew, so it cannot go with --ranges.")
    if arguments.strip_fp32 and not arguments.int8:
        raise InputError("--strip-fp32 needs --int8, or the bundle would hold nothing for a CPU.")
    if arguments.require_engine and not arguments.tensorrt:
        raise InputError("--require-engine and --no-tensorrt contradict each other.")
    return Request(
        out=arguments.out or Path("bundles", arguments.model),
        int8=arguments.int8,
        footage=arguments.calib,
        box=arguments.box,
        ranges=arguments.ranges,
        calibration_frames=arguments.calib_frames,
        check_frames=arguments.check_frames,
        sensitivity=arguments.sensitivity,
        tensorrt=arguments.tensorrt,
        strip_fp32=arguments.strip_fp32,
    )


def main(arguments: argparse.Namespace) -> None:
    request = _request(arguments)
    absence = libraries.absence()
    if absence and arguments.require_engine:
        raise BackendError(f"--require-engine was given, but {absence}. Run `edgetrack doctor`.")
    classes = arguments.class_names and [name.strip() for name in arguments.class_names.split(",")]
    model = LOADERS[arguments.model](arguments.preset, arguments.checkpoint, classes, arguments.size)
    if not model.credits:
        logger.warning(_RANDOM_WARNING)
    export_bundle(model, request)
    print(f"Wrote {request.out}" + ("" if model.credits else f"\n{_RANDOM_WARNING}"))
    if arguments.no_engine or not request.tensorrt:
        return
    if absence:
        print(
            f"No TensorRT engine was built: {absence}. The bundle runs on the CPU as it is.\n"
            f"On a machine with TensorRT, `edgetrack build {request.out}` builds its engines."
        )
    else:
        build_engines(request.out, cache_dir=arguments.cache_dir)

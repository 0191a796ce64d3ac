"""`edgetrack run`: track a video, an image folder or a camera."""

import argparse
import time
from contextlib import ExitStack, closing, suppress
from itertools import chain, islice
from pathlib import Path

from tqdm import tqdm

from runtime.arguments import parse_box
from runtime.backends.select import BACKENDS, PRECISIONS
from runtime.bundle import Bundle
from runtime.errors import InputError
from runtime.options import REUSE_MODES, Options, check_number
from runtime.outputs import check_outputs
from runtime.sample import sample_clip
from runtime.sources import open_source
from runtime.tracker import Tracker
from runtime.writers import JsonLinesWriter, VideoWriter

_TRACKER_OPTIONS = (
    *("backend", "precision", "gate", "threads", "score_threshold", "max_instances"),
    *("max_reuse", "gate_threshold", "reuse", "cache_dir", "build"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("bundle", type=Path)
    add("source", nargs="?", help="a video, an image folder or a camera's number (default: the sample clip)")
    add("--out", type=Path, metavar="VIDEO", help="write an annotated video")
    add("--jsonl", type=Path, metavar="FILE", help="write one line of JSON a frame")
    add("--frames", type=int, help="stop after this many")
    add("--box", type=parse_box, action="append", default=[], metavar="X,Y,W,H",
        help="a box tracker's target in the first frame; repeat it for more")  # fmt: skip
    add("--classes", nargs="+", metavar="NAME", help="report only these, separated by spaces or commas")
    add("--score-threshold", type=float, default=Options.score_threshold, help="default: %(default)s")
    add("--max-instances", type=int, default=Options.max_instances, help="default: %(default)s")
    add("--backend", choices=BACKENDS, default="auto")
    add("--precision", choices=PRECISIONS, default="auto")
    add("--threads", type=int)
    add("--no-gate", dest="gate", action="store_false", help="run the network on every frame")
    add("--gate-threshold", type=float, help="default: the model's own")
    add("--max-reuse", type=int, help="default: the model's own")
    add("--reuse", choices=REUSE_MODES, default=Options.reuse)
    add("--cache-dir", type=Path, help="where TensorRT engines are kept")
    add("--no-build", dest="build", action="store_false", help="refuse to build a missing TensorRT engine")


def main(arguments: argparse.Namespace) -> None:
    if arguments.frames is not None:
        check_number("--frames", arguments.frames, 1, whole=True)
    if (spec := Bundle(arguments.bundle).spec).follows_box != bool(arguments.box):
        need = "follows a target that you give: add --box X,Y,W,H" if spec.follows_box else "takes no --box"
        raise InputError(f"{spec.model} {need}.")
    source = open_source(arguments.source or sample_clip())
    outputs = [path for path in (arguments.out, arguments.jsonl) if path]
    check_outputs(outputs, [Path(source.name), arguments.bundle])
    classes = arguments.classes and [name for group in arguments.classes for name in group.split(",") if name]
    options = {name: getattr(arguments, name) for name in _TRACKER_OPTIONS}
    total = min(filter(None, (source.length, arguments.frames)), default=None)

    count = reused = 0
    tracking = 0.0
    ids: set[int] = set()
    with ExitStack() as stack:
        writers: list[VideoWriter | JsonLinesWriter] = []
        if arguments.out:
            writers.append(stack.enter_context(closing(VideoWriter(arguments.out, source.fps))))
        tracker = stack.enter_context(Tracker(arguments.bundle, classes=classes, **options))
        frames = source.frames()
        for first in islice(frames, 1):  # a bad box is refused before any output is replaced
            for box in arguments.box:
                tracker.add(first[0], box)
            frames = chain([first], frames)
        if arguments.jsonl:
            writers.append(stack.enter_context(closing(JsonLinesWriter(arguments.jsonl))))
        if source.length is None:  # Ctrl-C is how a camera's run ends
            stack.enter_context(suppress(KeyboardInterrupt))
        started = time.perf_counter()
        for frame, timestamp in tqdm(islice(frames, arguments.frames), total=total, unit="frame"):
            before = time.perf_counter()
            result = tracker.update(frame, timestamp)
            tracking += time.perf_counter() - before
            for writer in writers:
                writer.write(count, timestamp, frame, result)
            count, reused = count + 1, reused + result.reused
            ids.update(result.ids.tolist())
    if count:
        print(
            f"{count} frames, {len(ids)} objects, {reused / count:.0%} of frames reused. "
            f"Tracking: {count / tracking:.1f} frames/s ({tracker.info.backend}, {tracker.info.precision}); "
            f"with reading and writing: {count / (time.perf_counter() - started):.1f} frames/s."
        )
        for path in outputs:
            print(f"Wrote {path}")

"""`edgetrack run`: track a video, an image folder, a ROS bag, a camera or a stream."""

import argparse
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from runtime.arguments import parse_box
from runtime.backends.select import BACKENDS, PRECISIONS
from runtime.bundle import Bundle
from runtime.errors import InputError
from runtime.options import REUSE_MODES, Options, check_number
from runtime.outputs.paths import check_outputs
from runtime.outputs.text import JsonLinesWriter, MotWriter
from runtime.outputs.window import Window
from runtime.overlap import read_ahead, write_behind
from runtime.sample import sample_clip
from runtime.sources.live import PATIENCE, LiveSource
from runtime.sources.opening import open_source
from runtime.sources.pacing import paced
from runtime.sources.protocol import Source
from runtime.tracker import Tracker

_TRACKER_OPTIONS = (
    *("backend", "precision", "gate", "threads", "score_threshold", "max_instances"),
    *("max_reuse", "gate_threshold", "reuse", "steady", "cache_dir", "build"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("bundle", type=Path)
    add("source", nargs="?", help="a video, folder, ROS bag, camera's number or URL (default: the sample clip)")
    add("--out", type=Path, metavar="VIDEO", help="write an annotated video")
    add("--jsonl", type=Path, metavar="FILE", help="write one line of JSON a frame")
    add("--mot", type=Path, metavar="FILE", help="write the MOT Challenge's text rows")
    add("--show", action="store_true", help="show the result in a window; q or Escape ends the run")
    add("--topic", help="a ROS bag's image topic, if it has several")
    add("--patience", type=float, default=PATIENCE, metavar="SECONDS",
        help="how long to try to reconnect a live source; inf never gives up (default: %(default)g)")  # fmt: skip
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
    add("--steady", action="store_true", help="answer each frame at once; a file then plays at its own frame rate")
    add("--cache-dir", type=Path, help="where TensorRT engines are kept")
    add("--no-build", dest="build", action="store_false", help="refuse to build a missing TensorRT engine")


@dataclass
class _Tally:
    frames: int = 0
    reused: int = 0
    tracking: float = 0.0  # seconds
    last_id: int = 0
    started: float = field(default_factory=time.perf_counter)
    ended: float = 0.0

    def stop(self) -> None:
        self.ended = time.perf_counter()

    def summary(self, tracker: Tracker, source: Source) -> str:
        text = (
            f"{self.frames} frames, {self.last_id} objects, {self.reused / self.frames:.0%} of frames reused. "
            f"Tracking: {self.frames / self.tracking:.1f} frames/s ({tracker.info.backend}, {tracker.info.precision}); "
            f"with reading and writing: {self.frames / (self.ended - self.started):.1f} frames/s."
        )
        if isinstance(source, LiveSource):
            text += f" {source.dropped} frames dropped, {source.reconnections} reconnections."
        return text


def _open_frames(stack: ExitStack, source: Source, steady: bool) -> Iterator[tuple[np.ndarray, float]]:
    if isinstance(source, LiveSource):
        return source.frames()
    frames = stack.enter_context(closing(read_ahead(source.frames())))
    return paced(frames) if steady else frames


def _open_writers(stack: ExitStack, arguments: argparse.Namespace, fps: float) -> Callable[..., None]:
    writers: list[Any] = []
    if arguments.out:
        from runtime.outputs.video import VideoWriter  # PyAV is slow to import

        writers.append(stack.enter_context(closing(VideoWriter(arguments.out, fps))))
    for path, kind in ((arguments.jsonl, JsonLinesWriter), (arguments.mot, MotWriter)):
        if path:
            writers.append(stack.enter_context(closing(kind(path))))

    def write(*frame_and_result: Any) -> None:
        for writer in writers:
            writer.write(*frame_and_result)

    return stack.enter_context(write_behind(write)) if writers else write


def main(arguments: argparse.Namespace) -> None:
    if arguments.frames is not None:
        check_number("--frames", arguments.frames, 1, 10**15, whole=True)
    if (spec := Bundle(arguments.bundle).spec).follows_box != bool(arguments.box):
        need = "follows a target that you give: add --box X,Y,W,H" if spec.follows_box else "takes no --box"
        raise InputError(f"{spec.model} {need}.")
    address = sample_clip() if arguments.source is None else arguments.source
    outputs = [path for path in (arguments.out, arguments.jsonl, arguments.mot) if path]
    check_outputs(outputs, [Path(address), arguments.bundle])
    classes = arguments.classes and [name for group in arguments.classes for name in group.split(",") if name]
    options = {name: getattr(arguments, name) for name in _TRACKER_OPTIONS}

    with ExitStack() as stack:
        source = open_source(address, arguments.topic, arguments.patience)
        if isinstance(source, LiveSource):
            stack.enter_context(source)
        window = stack.enter_context(closing(Window(source.name))) if arguments.show else None
        tracker = stack.enter_context(Tracker(arguments.bundle, classes=classes, **options))
        frames = islice(_open_frames(stack, source, arguments.steady), arguments.frames)
        first = list(islice(frames, 1))
        for box in arguments.box if first else ():  # a bad box is refused before any output is replaced
            tracker.add(first[0][0], box)
        tally = _Tally()
        stack.callback(tally.stop)  # once the writers are done, and before the tracker is closed
        write = _open_writers(stack, arguments, source.fps)
        if isinstance(source, LiveSource):  # Ctrl-C or SIGTERM is how such a run ends
            stack.enter_context(suppress(KeyboardInterrupt))
        total = min(filter(None, (source.length, arguments.frames)), default=None)
        for frame, timestamp in stack.enter_context(tqdm(chain(first, frames), total=total, unit="frame")):
            before = time.perf_counter()
            result = tracker.update(frame, timestamp)
            tally.tracking += time.perf_counter() - before
            write(tally.frames, timestamp, frame, result)
            tally.frames, tally.reused = tally.frames + 1, tally.reused + result.reused
            tally.last_id = max([tally.last_id, *result.ids.tolist()])
            if window:
                window.show(frame, result)
                if window.dismissed:
                    break
    if tally.frames:
        print(tally.summary(tracker, source))
        for path in outputs:
            print(f"Wrote {path}")

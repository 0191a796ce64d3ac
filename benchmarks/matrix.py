"""Every model over frame sizes, object counts, cameras and threads, through the API and through `edgetrack run`.

Each cell differs from the first in one respect. From a checkout: `python -m benchmarks.matrix MOVING FIXED FOLDER`.
"""

import argparse
import re
import subprocess
import sys
import time
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import av
import cv2
import numpy as np

from benchmarks.measure import Job, in_new_process
from benchmarks.table import format_table
from footage.targets import pick_box
from runtime.bundle import Bundle
from runtime.pipelines import PIPELINES
from runtime.sources.opening import open_source

TILES = {1: 1, 10: 2, 50: 5}  # copies of the picture each way, to give DSDDN that many objects to find


@dataclass(frozen=True)
class Cell:
    height: int = 720
    objects: int = 1
    camera: str = "moving"
    threads: int = 2


CELLS = (
    Cell(),
    *(Cell(height=each) for each in (360, 1080, 2160)),
    *(Cell(objects=each) for each in (10, 50)),
    Cell(camera="fixed"),
    Cell(threads=1),
)


def _write_clip(path: Path, source: Path, height: int, tiles: int, frames: int) -> None:
    width = height * 16 // 9
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 25, {"preset": "veryfast"})
        stream.codec_context.width, stream.codec_context.height = width, height
        for frame, _ in islice(open_source(source).frames(), frames):
            tile = cv2.resize(frame, (width // tiles, height // tiles), interpolation=cv2.INTER_AREA)
            container.mux(
                stream.encode(av.VideoFrame.from_ndarray(np.tile(tile, (tiles, tiles, 1)).astype(np.uint8), "bgr24"))
            )
        container.mux(stream.encode())


def _edgetrack(*arguments: object) -> str:
    command = [sys.executable, "-m", "edgetrack", *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def _decoder_rate(clip: Path) -> float:
    source, started = open_source(clip), time.perf_counter()
    return sum(1 for _ in source.frames()) / (time.perf_counter() - started)


def measure_cell(bundle: Path, cell: Cell, source: Path, frames: int) -> dict[str, str]:
    follows_box = Bundle(bundle).spec.follows_box
    tiles = 1 if follows_box else TILES[cell.objects]
    if not (clip := bundle.parent / f"{source.stem}-{cell.height}p-{tiles}-{frames}.mp4").exists():
        _write_clip(clip, source, cell.height, tiles, frames)
    # Each target is the same one, so that their number alone differs.
    box = pick_box(next(open_source(clip).frames())[0]).tolist() if follows_box else None
    row = in_new_process(Job(bundle, clip, box, frames, cell.threads, None, "auto", "auto", True, cell.objects))
    targets = [f"--box={','.join(map(str, box))}"] * cell.objects if box else ["--max-instances", str(cell.objects)]
    printed = _edgetrack("run", bundle, clip, "--threads", cell.threads, *targets)
    run, decoder = float(re.findall(r"([\d.]+) frames/s", printed)[-1]), _decoder_rate(clip)
    by_size = row.stages_ms.get("resize", 0) + row.stages_ms["read"]
    return {
        "model": bundle.name,
        "cell": f"{cell.height}p, {cell.camera}, {cell.threads} threads",
        "objects": f"{row.objects:.1f}",
        "API": f"{row.fps:.0f}",
        "run": f"{run:.0f}",
        "decoder": f"{decoder:.0f}",
        "run / lower": f"{run / min(row.fps, decoder):.0%}",
        "resize, masks ms": f"{by_size:.2f}",
        "other ms": f"{1e3 / row.fps - by_size:.2f}",
        "load s": f"{row.load_seconds:.1f}",
        "peak MB": f"{row.peak_memory_mb or 0:.0f}",
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("moving", type=Path, help="a video from a moving camera")
    parser.add_argument("fixed", type=Path, help="one from a fixed camera")
    parser.add_argument("folder", type=Path, help="for the clips, and for the bundles that it lacks")
    parser.add_argument("--models", nargs="+", choices=PIPELINES, default=list(PIPELINES))
    parser.add_argument("--frames", type=int, default=200)
    arguments = parser.parse_args()
    for model in arguments.models:
        if not (bundle := arguments.folder / model).exists():
            started = time.perf_counter()
            _edgetrack("export", "--model", model, "--int8", "--out", bundle)
            print(f"{model}: exported in {time.perf_counter() - started:.0f} s")
        rows = [measure_cell(bundle, cell, getattr(arguments, cell.camera), arguments.frames) for cell in CELLS]
        print(format_table(rows), flush=True)


if __name__ == "__main__":
    main()

"""`edgetrack build`: build and check a bundle's TensorRT engines ahead of time. Needs no PyTorch."""

import argparse
from pathlib import Path

from runtime.backends.select import PRECISIONS
from runtime.backends.tensorrt.engine_cache import EnginePolicy
from runtime.tracker import Tracker


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("bundle", type=Path)
    parser.add_argument("--precision", choices=PRECISIONS, default="auto")
    parser.add_argument("--cache-dir", type=Path, help=f"default: {EnginePolicy().folder}")


def build_engines(bundle: Path, precision: str = "auto", cache_dir: Path | None = None) -> None:
    with Tracker(bundle, backend="tensorrt", precision=precision, cache_dir=cache_dir) as tracker:
        form = "with the plugin" if tracker.info.plugin else "in plain operators"
        print(f"The {tracker.info.precision} engines, {form}, passed their self-check.")
    print(f"They are in {EnginePolicy(cache_dir).folder}")


def main(arguments: argparse.Namespace) -> None:
    build_engines(arguments.bundle, arguments.precision, arguments.cache_dir)

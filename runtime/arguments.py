"""Values that several commands read from their command line."""

import argparse
import os
import re
from pathlib import Path


def parse_size(text: str) -> tuple[int, int]:
    if not (found := re.fullmatch(r"\s*(\d+)\s*[xX×]\s*(\d+)\s*", text)):  # noqa: RUF001
        raise argparse.ArgumentTypeError(f"{text!r} is not WIDTHxHEIGHT, such as 640x360")
    return int(found[1]), int(found[2])


def parse_box(text: str) -> list[float]:
    try:
        x, y, width, height = map(float, re.split(r"[,;\s]+", text.strip(" ()[]")))
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not X,Y,W,H in pixels, such as 120,80,40,60") from None
    return [x, y, width, height]


def user_path(given: object) -> Path:
    """With `~` expanded. Unlike `Path.expanduser`, it leaves an unknown user's name for the caller to not find."""
    return Path(os.path.expanduser(str(given)))  # noqa: PTH111

"""The check that a command's output files pass before any work starts."""

import os
from collections.abc import Sequence
from pathlib import Path

from runtime.arguments import user_path
from runtime.errors import InputError


def check_outputs(outputs: Sequence[Path], inputs: Sequence[Path]) -> None:
    """Refuses to overwrite an input, or a file in an input folder. Makes the outputs' folders."""
    inputs = list(map(user_path, inputs))
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise InputError("Two outputs name the same file. Give each its own.")
    for path in outputs:
        if path.is_dir():
            raise InputError(f"{path} is a folder. Name a file to write.")
        for source in filter(os.path.exists, inputs):  # an input may be an address, too long for a file's name
            if path.exists() and (path.samefile(source) or path.resolve().is_relative_to(source.resolve())):
                raise InputError(f"Writing {path} would overwrite an input. Choose another name.")
        path.parent.mkdir(parents=True, exist_ok=True)

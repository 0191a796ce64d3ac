"""What the JSON dataset formats share: opening the file, and finding the images that it names."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import ijson

from runtime.errors import InputError


@contextmanager
def blaming(path: Path, layout: str) -> Iterator[None]:
    """Reports a field that the caller misses as the file's fault."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (ijson.JSONError, ValueError, LookupError, TypeError, AttributeError, OverflowError) as error:
        cause = f"{type(error).__name__}: {str(error).splitlines()[0]}"
        raise InputError(f"{path} is not a {layout} annotation file ({cause}).") from error


def entries(path: Path, prefix: str) -> Iterator[Any]:
    """The values at a place such as `images.item`, one at a time: COCO's own file would fill gigabytes."""
    with path.open("rb") as head, path.open(encoding=json.detect_encoding(head.read(4))) as text:
        yield from ijson.items(SimpleNamespace(read=lambda size: text.read(size).encode()), prefix, use_float=True)


def frame_names(entry: Any) -> list[str]:
    """Of a video or an image."""
    names = entry["file_names"] if "file_names" in entry else [entry["file_name"]]
    return [name.replace("\\", "/") for name in names]


def find_image_root(annotations: Path, first_image: str) -> Path:
    """The folder that the file's image names start from, such as `train2017` for `instances_train2017.json`."""
    split = annotations.stem.removeprefix("instances_")
    folder = annotations.absolute().parent
    for base in (folder, folder.parent):
        for below in (split, f"{split}/JPEGImages", f"images/{split}", "JPEGImages", "JPEGImages/480p", "images", "."):
            if (base / below / first_image).is_file():
                return base / below
    raise InputError(
        f"{annotations} names {first_image}, which is missing. Put the images in `{split}` or `JPEGImages` beside it."
    )

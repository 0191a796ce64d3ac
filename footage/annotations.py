"""What the JSON dataset formats share: opening the file, and finding the images that it names."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from runtime.errors import InputError


@contextmanager
def annotation_file(path: Path, layout: str) -> Iterator[Any]:
    """Yields the file's content. A field that the caller misses in it is reported as the file's fault."""
    try:
        yield json.loads(path.read_bytes())
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(f"{path} is not a {layout} annotation file ({type(error).__name__}: {error}).") from error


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

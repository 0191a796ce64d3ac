"""Opens whichever annotated dataset is at a path."""

from pathlib import Path

from footage.coco import read_coco
from footage.davis import is_davis, read_davis
from footage.scenes import Dataset
from footage.tracks import Track, find_tracks
from runtime.errors import InputError


def open_dataset(path: Path, split: str) -> Dataset | list[Track]:
    """Scenes with masks, or single targets. Of a folder that holds all splits, only `train` or `val` is read."""
    if not path.exists():
        raise InputError(f"There is no file or folder at {path}.")
    if path.is_file():
        return read_coco(path)
    if is_davis(path):
        return read_davis(path, split)
    other = "val" if split == "train" else "train"
    if tracks := find_tracks(path / split if (path / split).is_dir() and (path / other).is_dir() else path):
        return tracks
    files = (
        sorted(path.glob("*.json"))
        + sorted(path.glob("annotations/instances*.json"))
        + sorted(path.glob("*/instances.json"))
    )
    fitting = [each for each in files if split in str(each.relative_to(path))] if len(files) > 1 else files
    if len(fitting) == 1:
        return read_coco(fitting[0])
    raise InputError(
        f"{path} holds several annotation files: {', '.join(each.name for each in files)}. Name the one to use."
        if files
        else f"{path} is in none of the layouts of DAVIS, OTB, UAV123 and GOT-10k, and has no COCO or YouTube-VIS file."
    )

"""The zip files that the YouTube-VIS and GOT-10k evaluation servers take."""

import io
import json
import zipfile
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.evaluation.outcomes import BoxOutcome, MaskOutcome
from runtime.atomic import write_atomically


def write_youtube_vis(path: Path, outcomes: Iterable[MaskOutcome], categories: dict[Any, str]) -> None:
    ids = {name.casefold(): number for number, name in categories.items()}
    results = [
        {"video_id": outcome.scene.id, "category_id": ids[label], "score": tube.score, "segmentations": tube.masks}
        for outcome in outcomes
        for tube in outcome.tubes
        if (label := tube.label.casefold()) in ids
    ]
    _write_zip(path, [("results.json", json.dumps(results))])


def write_got10k(path: Path, outcomes: Iterable[BoxOutcome]) -> None:
    """One run of each sequence, which is enough for a tracker that always gives the same result."""
    files = (
        (f"{each.name}/{each.name}_{kind}.txt", _table(values, digits))
        for each in outcomes
        for kind, values, digits in (("001", each.boxes, 3), ("time", each.timed.seconds, 8))
    )
    _write_zip(path, files)


def _table(values: Any, digits: int) -> str:
    np.savetxt(text := io.StringIO(), values, f"%.{digits}f", ",")
    return text.getvalue()


def _write_zip(path: Path, files: Iterable[tuple[str, str]]) -> None:
    with zipfile.ZipFile(content := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in files:
            archive.writestr(name, text)
    write_atomically(path, content.getvalue())

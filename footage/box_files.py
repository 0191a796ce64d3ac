"""Text files with one box a line, as OTB, UAV123 and GOT-10k publish them and as people save them again."""

from pathlib import Path

import numpy as np

from runtime.errors import InputError


def read_rows(path: Path, columns: int) -> np.ndarray:
    """[N, columns]. Blank lines and one title line are passed over."""
    try:
        lines = path.read_text("utf-8-sig").splitlines()
    except (OSError, UnicodeError) as error:
        raise InputError(f"Cannot read {path} as UTF-8 text: {error}.") from error
    numbered = [(number, fields) for number, line in enumerate(lines, 1) if (fields := _fields(line))]
    if numbered and not any(map(_is_number, numbered[0][1])):
        del numbered[0]
    for number, fields in numbered:
        if len(fields) != columns or not all(map(_is_number, fields)):
            raise InputError(f"Line {number} of {path} must hold {columns} numbers, not {lines[number - 1][:80]!r}.")
    return np.array([fields for _, fields in numbered], float).reshape(-1, columns)


def _fields(line: str) -> list[str]:
    """Only one kind of separator counts in a line, so that a decimal comma or an empty field cannot shift the rest."""
    line = line.replace('"', "").strip(",; \t")
    separator = next((each for each in ";\t," if each in line), None)
    return [field.strip(", ") for field in line.split(separator)]


def _is_number(text: str) -> bool:
    try:
        return not np.isinf(float(text))
    except ValueError:
        return False


def read_boxes(path: Path) -> np.ndarray:
    """[N, 4]: x, y, width and height. A row with NaN or without area means an absent target, and becomes all NaN."""
    boxes = read_rows(path, 4)
    boxes[np.isnan(boxes).any(1) | (boxes[:, 2:] <= 0).any(1)] = np.nan
    return boxes

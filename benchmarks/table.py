"""Figures as a plain-text table."""

from collections.abc import Mapping, Sequence


def format_table(rows: Sequence[Mapping[str, object]]) -> str:
    """A column in which no row has a value is left out."""
    columns = list(dict.fromkeys(name for row in rows for name, value in row.items() if value))
    lines = [columns, *([str(row.get(name) or "-") for name in columns] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(cell.rjust(width) for cell, width in zip(line, widths, strict=True)) for line in lines)

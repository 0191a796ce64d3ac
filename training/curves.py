"""A run's losses, as a table and as a picture."""

import csv
import io
from pathlib import Path

from matplotlib.figure import Figure

from runtime.atomic import write_atomically
from training.state import History


def write_curves(checkpoint: Path, history: History) -> None:
    columns = list(dict.fromkeys(name for row in history for name in row))
    table = io.StringIO()
    writer = csv.DictWriter(table, columns)
    writer.writeheader()
    writer.writerows(history)
    write_atomically(checkpoint.with_suffix(".losses.csv"), table.getvalue().encode())

    figure, picture = Figure((7, 4), layout="constrained"), io.BytesIO()
    axes = figure.add_subplot(xlabel="step", ylabel="loss")
    for name in columns[1:]:
        axes.plot(*zip(*((row["step"], row[name]) for row in history if name in row), strict=True), ".-", label=name)
    axes.legend()
    figure.savefig(picture, format="svg")
    write_atomically(checkpoint.with_suffix(".losses.svg"), picture.getvalue())

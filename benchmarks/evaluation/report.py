"""One HTML page that holds its own pictures, runs no script and fetches nothing."""

import base64
import heapq
import json
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from pathlib import Path

from benchmarks.evaluation import pictures
from benchmarks.evaluation.outcomes import BoxOutcome, MaskOutcome
from benchmarks.evaluation.suite import Trial
from runtime.atomic import write_atomically
from runtime.bundle import CALIBRATION, Bundle

WORST_SHOWN = 4
_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c2126; background: #fff; max-width: 1100px; margin: 2em auto;
  padding: 0 1em; overflow-wrap: anywhere }
h2 { margin-top: 1.8em } p, figcaption { color: #4a545e } figure { margin: 0 0 1em } img { max-width: 100% }
.row { display: flex; flex-wrap: wrap; gap: 1em; align-items: start } .wide { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; overflow-wrap: normal }
th, td { padding: .2em .9em; text-align: right; border-bottom: 1px solid #dde2e6 } th:first-child { text-align: left }
"""


def _figure(content: bytes, kind: str, caption: str) -> str:
    source = f"data:image/{kind};base64,{base64.b64encode(content).decode()}"
    return f'<figure><figcaption>{escape(caption)}</figcaption><img src="{source}" alt="{escape(caption)}"></figure>'


def _table(trials: Sequence[Trial]) -> str:
    columns = [trial.row() | trial.speeds() for trial in trials]
    head = "".join(f"<th>{escape(trial.name)}</th>" for trial in trials)
    cells = {name: "".join(f"<td>{each.get(name, '-')}</td>" for each in columns) for name in columns[0]}
    rows = (f"<tr><th>{escape(name)}</th>{row}</tr>" for name, row in cells.items())
    return f'<div class="wide"><table><tr><th></th>{head}</tr>{"".join(rows)}</table></div>'


def _worst(trial: Trial, outcomes: Iterable[BoxOutcome | MaskOutcome]) -> Iterator[str]:
    scores, headline = trial.scores.sequences, next(iter(trial.scores.figures))
    yield f"<p>With {escape(trial.name)}. Green is the truth and magenta the tracker; an amber box is flagged lost.</p>"
    scored = (each for each in outcomes if each.name in scores)
    for outcome in heapq.nsmallest(WORST_SHOWN, scored, key=lambda each: scores[each.name]):
        yield _figure(pictures.strip(outcome), "jpeg", f"{outcome.name}: {headline} {scores[outcome.name]:.3f}")


def _sensitivity(bundle: Bundle) -> Iterator[str]:
    if CALIBRATION not in bundle.digests:
        yield "<p>This bundle has no INT8 graphs.</p>"
        return
    yield '<p>Orange layers were left in float; blue ones run in INT8.</p><div class="row">'
    for name, graph in json.loads(bundle.file(CALIBRATION).read_bytes())["graphs"].items():
        caption = f"Graph {name}: error {graph['error']:.3f} as deployed"
        if graph["sensitivity"]:
            yield _figure(pictures.sensitivity_plot(graph["sensitivity"], graph["float_layers"]), "svg+xml", caption)
        else:
            yield f"<p>{escape(caption)}. All layers fit at once; export with --sensitivity to measure each.</p>"
    yield "</div>"


def write_report(
    path: Path,
    title: str,
    setting: str,
    bundle: Bundle,
    trials: Sequence[Trial],
    outcomes: Iterable[BoxOutcome | MaskOutcome],
) -> None:
    """`outcomes` are the first trial's."""
    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">',
        f"<title>{escape(title)}</title><style>{_STYLE}</style><h1>{escape(title)}</h1><p>{escape(setting)}</p>",
        _table(trials),
        '<h2>Accuracy and speed</h2><div class="row">',
        _figure(pictures.success_plot(trials), "svg+xml", "Success"),
        _figure(pictures.speed_plot(trials), "svg+xml", "Accuracy against speed, without decoding"),
        "</div><h2>The worst sequences</h2>",
        *_worst(trials[0], outcomes),
        "<h2>What INT8 costs in each layer</h2>",
        *_sensitivity(bundle),
    ]
    write_atomically(path, "\n".join(parts).encode(errors="replace"))

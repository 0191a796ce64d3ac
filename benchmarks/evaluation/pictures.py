"""The report's pictures: plots, and frames with the truth and the tracker's answer drawn on them."""

import io
from collections.abc import Mapping, Sequence

import cv2
import numpy as np
from matplotlib.figure import Figure
from pycocotools import mask as coco_mask

from benchmarks.evaluation.outcomes import BoxOutcome, MaskOutcome
from benchmarks.evaluation.scores import THRESHOLDS
from benchmarks.evaluation.suite import Trial
from runtime.images import read_image

TRUTH_BGR, FOUND_BGR, LOST_BGR = (80, 230, 40), (230, 40, 255), (0, 190, 255)
STRIP_FRAMES, STRIP_HEIGHT = 4, 220


def _svg(figure: Figure) -> bytes:
    figure.savefig(content := io.BytesIO(), format="svg")
    return content.getvalue()


def success_plot(trials: Sequence[Trial]) -> bytes:
    figure = Figure((5.5, 4), layout="constrained")
    axes = figure.add_subplot(xlabel="IoU threshold", ylabel="share of frames above it", xlim=(0, 1), ylim=(0, 1))
    for trial in trials:
        axes.plot(THRESHOLDS, trial.scores.success, label=trial.name)
    axes.legend(loc="lower left", fontsize=8)
    axes.grid(alpha=0.3)
    return _svg(figure)


def speed_plot(trials: Sequence[Trial]) -> bytes:
    figure, headline = Figure((5.5, 4), layout="constrained"), next(iter(trials[0].scores.figures))
    axes = figure.add_subplot(xlabel="frames/s", ylabel=headline)
    for trial in trials:
        axes.scatter(trial.fps, trial.scores.figures[headline], 60, label=trial.name)
    low, high = axes.get_ylim()
    axes.set(xlim=(0, 1.15 * max(trial.fps for trial in trials)), ylim=(max(0, low - 0.08), min(1, high + 0.02)))
    axes.legend(loc="lower left", fontsize=8)
    axes.grid(alpha=0.3)
    return _svg(figure)


def sensitivity_plot(errors: Mapping[str, float], float_layers: Sequence[str]) -> bytes:
    figure = Figure((5.5, 0.8 + 0.17 * len(errors)), layout="constrained")
    axes = figure.add_subplot(xlabel="relative output error with this layer alone in INT8", ymargin=0.01)
    layers = sorted(errors, key=errors.__getitem__)
    colours = ["tab:orange" if layer in float_layers else "tab:blue" for layer in layers]
    axes.barh(range(len(layers)), [errors[layer] for layer in layers], color=colours)
    axes.set_yticks(range(len(layers)), layers, fontsize=8, parse_math=False)
    return _svg(figure)


def _drawn(outcome: BoxOutcome | MaskOutcome, index: int) -> np.ndarray:
    frame = read_image((outcome.track if isinstance(outcome, BoxOutcome) else outcome.scene).frames[index])
    thickness = max(1, round(1.5 * len(frame) / STRIP_HEIGHT))
    if isinstance(outcome, BoxOutcome):
        colour = LOST_BGR if outcome.lost[index] else FOUND_BGR
        for box, ink in ((outcome.track.boxes[index], TRUTH_BGR), (outcome.boxes[index], colour)):
            if np.isfinite(box).all():
                cv2.rectangle(frame, box.round().astype(int).tolist(), ink, thickness)
    else:
        for objects, ink in ((outcome.scene.instances, TRUTH_BGR), (outcome.tubes, FOUND_BGR)):
            for mask in filter(None, (each.masks[index] for each in objects)):
                pixels = np.ascontiguousarray(coco_mask.decode(mask))
                cv2.drawContours(
                    frame, cv2.findContours(pixels, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0], -1, ink, thickness
                )
    width = max(1, round(frame.shape[1] * STRIP_HEIGHT / len(frame)))
    return cv2.resize(frame, (width, STRIP_HEIGHT), interpolation=cv2.INTER_AREA)


def strip(outcome: BoxOutcome | MaskOutcome) -> bytes:
    """A few frames from the start of a sequence to its end, side by side, as a JPEG."""
    indices = np.linspace(0, len(outcome.timed.seconds) - 1, STRIP_FRAMES).round().astype(int)
    return cv2.imencode(".jpg", np.hstack([_drawn(outcome, index) for index in indices]))[1].tobytes()

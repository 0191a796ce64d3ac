"""Finds, by measurement, the layers that INT8 hurts."""

from collections.abc import Callable, Collection, Sequence
from statistics import fmean

import onnx
from tqdm import tqdm

from calibration.bias import measure_means
from calibration.placement import Int8Plan, for_cpu
from calibration.ranges import GraphCalibration, measure_ranges
from runtime.backends.onnx_runtime import OnnxRuntimeBackend
from runtime.self_check import Arrays, worst_error

PROBE_SAMPLES = 8
Prepare = Callable[[onnx.ModelProto], onnx.ModelProto]


def calibrate_graph(
    model: onnx.ModelProto,
    plan: Int8Plan,
    samples: Sequence[Arrays],
    runnable: Prepare = lambda model: model,
    every_layer: bool = False,
) -> GraphCalibration:
    """Measures ranges, then leaves the most harmful layers in float until the graph is within its budget.

    `runnable` replaces any node that ONNX Runtime lacks. `every_layer` measures each even where all fit.
    """
    ranges = measure_ranges(runnable(model), plan.operators, samples)
    means = measure_means(runnable(model), plan.nodes(model, ()), samples)
    probes = samples[:: max(1, len(samples) // PROBE_SAMPLES)][:PROBE_SAMPLES]
    layers = set(plan.layers(model))

    def outputs(float_layers: Collection[str]) -> list[Arrays]:
        quantized = runnable(for_cpu(model, plan.nodes(model, float_layers), ranges, means))
        backend = OnnxRuntimeBackend({"probe": quantized.SerializeToString()})
        return [backend.run("probe", inputs) for inputs in probes]

    expected = outputs(layers)

    def error_with(float_layers: Collection[str]) -> float:
        return round(fmean(worst_error(*pair)[0] for pair in zip(outputs(float_layers), expected, strict=True)), 5)

    fits = (error := error_with(())) <= plan.budget
    probed = sorted(layers) if every_layer or not fits else []
    sensitivity = {layer: error_with(layers - {layer}) for layer in tqdm(probed, "sensitivity", disable=None)}
    if fits:
        return GraphCalibration(ranges, [], sensitivity, error, means)
    worst_first = sorted(sensitivity, key=lambda layer: -sensitivity[layer])
    # Bisect for the fewest float layers that are enough. All of them always are.
    too_few, enough, error = 0, len(layers), 0.0
    while enough - too_few > 1:
        middle = (too_few + enough) // 2
        if (measured := error_with(worst_first[:middle])) <= plan.budget:
            enough, error = middle, measured
        else:
            too_few = middle
    return GraphCalibration(ranges, worst_first[:enough], sensitivity, error, means)

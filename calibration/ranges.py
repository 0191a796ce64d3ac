"""Activation ranges: measuring them, and the calibration file that stores them."""

import json
import tempfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path

import numpy as np
import onnx
from onnxruntime.quantization import CalibrationDataReader, create_calibrator

from calibration.bias import Means
from runtime.errors import ExportError, InputError
from runtime.self_check import Arrays

FORMAT_VERSION = 2
Ranges = dict[str, tuple[float, float]]  # tensor name to its low and high value


@dataclass(frozen=True)
class GraphCalibration:
    ranges: Ranges
    float_layers: list[str]
    sensitivity: dict[str, float]  # the output error of each layer alone in INT8; empty if all fit the budget at once
    error: float  # the output error with every other layer in INT8
    means: Means = field(default_factory=dict)  # format 1 has none, and so corrects no bias


@dataclass(frozen=True)
class Calibration:
    weights: str  # a digest of the weights that it holds for
    source: str
    frames: int
    graphs: dict[str, GraphCalibration]

    def write(self, path: Path) -> None:
        path.write_text(json.dumps({"format_version": FORMAT_VERSION, **asdict(self)}) + "\n", encoding="utf-8")

    @classmethod
    def read(cls, path: Path) -> "Calibration":
        try:
            content = json.loads(path.read_bytes())
            if (version := content.pop("format_version")) > FORMAT_VERSION:
                raise InputError(
                    f"{path} has calibration format {version}, which is newer than this edgetrack. Upgrade."
                )
            graphs = {name: GraphCalibration(**graph) for name, graph in content.pop("graphs").items()}
            for graph in graphs.values():
                graph.ranges.update({name: (float(low), float(high)) for name, (low, high) in graph.ranges.items()})
            return cls(graphs=graphs, **content)
        except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{path} is not a calibration file ({type(error).__name__}: {error}).") from error


class SampleReader(CalibrationDataReader):
    def __init__(self, samples: Sequence[Arrays]) -> None:
        self._samples = iter(samples)

    def get_next(self) -> Arrays | None:
        return next(self._samples, None)


def measure_ranges(model: onnx.ModelProto, operators: Sequence[str], samples: Sequence[Arrays]) -> Ranges:
    """The mean over samples of each tensor's extremes, so that one odd frame cannot coarsen every other."""
    # The calibrator overlooks tensors that are also graph outputs, so those are given a copy to leave by.
    probed = onnx.ModelProto()
    probed.CopyFrom(model)
    for output in probed.graph.output:
        probed.graph.node.append(onnx.helper.make_node("Identity", [output.name], [f"{output.name}/copy"]))
        output.name += "/copy"
    with tempfile.TemporaryDirectory() as folder:
        onnx.save(probed, Path(folder, "model.onnx"))
        calibrator = create_calibrator(
            Path(folder, "model.onnx"), operators, f"{folder}/probed.onnx", extra_options={"moving_average": True}
        )
        calibrator.collect_data(SampleReader(samples))
        measured = {name: np.ravel(data.range_value) for name, data in calibrator.compute_data().items()}
    if broken := [name for name, extremes in measured.items() if not np.isfinite(extremes).all()]:
        raise ExportError(f"The network overflows on the calibration footage, first at {broken[0]}. Check the weights.")
    return {name: (float(f"{low:.5g}"), float(f"{high:.5g}")) for name, (low, high) in sorted(measured.items())}

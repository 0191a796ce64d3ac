"""What a user would pick instead, behind the calls that a tracker has."""

import logging
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from runtime.atomic import atomic_file
from runtime.backends import openvino
from runtime.backends.onnx_runtime import OnnxRuntimeBackend
from runtime.backends.protocol import Backend

logger = logging.getLogger("edgetrack")
PEER_FOLDER = Path("~/.cache/edgetrack-peers")
_MODEL_FILES = {
    "Nano": {"backbone": "nanotrack_backbone_sim.onnx", "neckhead": "nanotrack_head_sim.onnx"},
    "Vit": {"net": "object_tracking_vittrack_2023sep.onnx"},
    "CSRT": {},
}
_NAMES = {"Nano": "NanoTrack", "Vit": "VitTrack", "CSRT": "CSRT"}
_YOLO_INPUT = (1, 3, 384, 640)
# It runs in a process of its own, as Ultralytics changes the settings of PyTorch and OpenCV on import.
_EXPORT_YOLO = f"""
import sys, torch
from ultralytics.nn.tasks import SegmentationModel
model = SegmentationModel("yolo11n-seg.yaml", verbose=False).train()
for layer in model.modules():
    layer.momentum = 1.0  # one pass sets the norms; left unset, activations fade into slow denormal numbers
model(torch.rand({_YOLO_INPUT}))
model = model.eval().fuse(verbose=False)
model.model[-1].export, model.model[-1].format = True, "onnx"
torch.onnx.export(model, torch.rand({_YOLO_INPUT}), sys.argv[1], input_names=["images"], opset_version=17, dynamo=False)
"""


class Answer(NamedTuple):
    xywh: np.ndarray
    masks: None = None


class OpenCvPeer:
    """A failed update holds the last box."""

    def __init__(self, create: Callable[[], Any]) -> None:
        self._create = create

    def reset(self) -> None:
        self._tracker = self._create()

    def add(self, frame: np.ndarray, box: np.ndarray) -> None:
        self._box = [round(each) for each in box]
        self._tracker.init(frame, self._box)

    def update(self, frame: np.ndarray) -> Answer:
        found, box = self._tracker.update(frame)
        self._box = box if found and box[2] > 0 else self._box
        return Answer(np.array([self._box], float))


class NetworkAlone:
    """It pays for no resizing, suppression, masks or association, which flatters it."""

    def __init__(self, backend: Backend) -> None:
        self._backend, self._inputs = backend, {"images": np.random.default_rng(0).random(_YOLO_INPUT, np.float32)}

    def reset(self) -> None:
        self._backend.run("network", self._inputs)

    def update(self, frame: np.ndarray) -> Answer:
        self.reset()
        return Answer(np.zeros((0, 4)))


def box_peers(folder: Path) -> Iterator[tuple[str, OpenCvPeer]]:
    for kind, files in _MODEL_FILES.items():
        if not hasattr(cv2, f"Tracker{kind}_create"):
            logger.warning("No %s: this OpenCV lacks it. It is in opencv-contrib-python-headless.", _NAMES[kind])
        elif missing := [name for name in files.values() if not (folder / name).is_file()]:
            logger.warning("No %s: put %s in %s.", _NAMES[kind], " and ".join(missing), folder)
        else:
            settings = getattr(cv2, f"Tracker{kind}_Params")()
            for setting, name in files.items():
                setattr(settings, setting, str(folder / name))
            yield _NAMES[kind], OpenCvPeer(partial(getattr(cv2, f"Tracker{kind}_create"), settings))


def _make_yolo(full: Path, reduced: Path) -> None:
    from onnxruntime.quantization import QuantType, quantize_static

    from calibration.ranges import SampleReader

    with atomic_file(full) as partial_file, tempfile.TemporaryDirectory() as settings:
        offline = os.environ | {"YOLO_OFFLINE": "1", "YOLO_CONFIG_DIR": settings}
        subprocess.run([sys.executable, "-W", "ignore", "-c", _EXPORT_YOLO, partial_file], env=offline, check=True)
    samples: Sequence[dict[str, np.ndarray]] = [{"images": np.random.default_rng(0).random(_YOLO_INPUT, np.float32)}]
    with atomic_file(reduced) as partial_file:
        quantize_static(full, partial_file, SampleReader(samples), per_channel=True, activation_type=QuantType.QUInt8)


def mask_peers(folder: Path, threads: int | None) -> Iterator[tuple[str, NetworkAlone]]:
    files = {precision: folder / f"yolo11n-seg-untrained.{precision}.onnx" for precision in ("fp32", "int8")}
    if not all(path.is_file() for path in files.values()):
        if not find_spec("ultralytics"):
            logger.warning(
                "No YOLO11n-seg: it needs ultralytics, which is under the AGPL and so not installed for you."
            )
            return
        _make_yolo(*files.values())
    for precision, path in files.items():
        yield f"YOLO11n-seg onnxruntime {precision}", NetworkAlone(OnnxRuntimeBackend({"network": path}, threads))
    for precision, path in files.items() if openvino.is_installed() else ():
        backend = openvino.OpenVinoBackend({"network": path}, ["network"] * (precision == "int8"), threads)
        yield f"YOLO11n-seg openvino {precision}", NetworkAlone(backend)

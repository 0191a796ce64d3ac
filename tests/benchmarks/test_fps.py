import json
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from benchmarks.peers import OpenCvPeer
from benchmarks.power import PowerMeter, power_mode
from runtime.hardware import jetson_board
from tests.support.datasets import write_boxes
from tests.support.scenes import gliding, street, write_images, write_video, xywh_iou


def test_every_configuration_gets_a_row_beside_pytorch(command, bundle, tmp_path):
    video = write_video(tmp_path / "still.avi", [street()[0]] * 4)
    status, printed = command("bench", bundle, "--source", video, "--json", tmp_path / "out.json")
    assert status == 0 and all(column in printed for column in ("frames/s", "vs eager", "p99 ms", "backbone", "cpu:"))
    rows = json.loads((tmp_path / "out.json").read_text())["rows"]
    assert [(row["backend"], row["precision"], row["gate"], row["reused"]) for row in rows] == [
        ("pytorch", "fp32", False, 0),
        *(("onnxruntime", precision, gate, 0.75 * gate) for precision in ("fp32", "int8") for gate in (False, True)),
        *(("openvino", "int8", gate, 0.75 * gate) for gate in (False, True)),
    ]
    for row in rows:
        assert row["frames"] == 4 and row["p50_ms"] <= row["p99_ms"] and row["peak_memory_mb"] > 50
        assert 0 < sum(row["stages_ms"].values()) <= 1e3 / row["fps"]


def test_peers_are_scored_on_the_same_frames(command, box_bundle, tmp_path, monkeypatch):
    frames, boxes = zip(*gliding(30), strict=True)
    write_boxes(write_images(tmp_path / "data/a", frames) / "groundtruth.txt", [each[0] for each in boxes])
    options = ("--source", tmp_path / "data", "--peers", tmp_path / "peers", "--json", tmp_path / "out.json")
    monkeypatch.delattr(cv2, "TrackerCSRT_create", raising=False)
    status, printed = command("bench", box_bundle, *options)
    assert status == 1 and "No NanoTrack: put nanotrack_backbone_sim.onnx" in printed
    failing = SimpleNamespace(init=lambda *_: None, update=lambda _: (False, (0, 0, 0, 0)))
    monkeypatch.setattr("benchmarks.command.box_peers", lambda _: [("held", OpenCvPeer(lambda: failing))])
    assert command("bench", box_bundle, *options)[0] == 0
    ours, held = json.loads((tmp_path / "out.json").read_text())["rows"]
    expected = (xywh_iou(np.vstack(boxes), boxes[0])[:, None] > np.linspace(0, 1, 21)).mean()
    assert ours["auc"] > 0.7 and held["auc"] == pytest.approx(expected)


@pytest.mark.parametrize(
    ("sensors", "watts"),
    [
        ([{"VDD_IN": 2000, "VDD_CPU_GPU_CV": 700, "VDD_SOC": 400}], 10),
        ([{"VDD_GPU_SOC": 2000, "VDD_CPU_CV": 600, "VIN_SYS_5V0": 800}, {"NC": 9, "VDDQ_VDD2_1V8AO": 300}], 17),
        ([], None),
    ],
    ids=["Orin Nano", "AGX Orin", "no sensors"],
)
def test_power_counts_each_rail_once(tmp_path, sensors, watts):
    for number, rails in enumerate(sensors):
        folder = tmp_path / f"sys/bus/i2c/drivers/ina3221/1-004{number}/hwmon/hwmon{number}"
        folder.mkdir(parents=True)
        for channel, (rail, milliamps) in enumerate(rails.items(), 1):
            for name, value in (
                (f"in{channel}_label", rail),
                (f"in{channel}_input", 5000),
                (f"curr{channel}_input", milliamps),
            ):
                (folder / name).write_text(f"{value}\n")
    with PowerMeter(tmp_path) as meter:
        pass
    assert meter.watts == watts


def test_a_jetsons_power_mode_and_release(tmp_path, monkeypatch):
    (tmp_path / "nvpmodel").write_text("#!/bin/sh\necho 'NV Power Mode: MAXN_SUPER'\necho 2\n")
    (tmp_path / "nvpmodel").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert power_mode() == "MAXN_SUPER" and jetson_board(tmp_path) is None
    (tmp_path / "etc").mkdir()
    (tmp_path / "etc/nv_tegra_release").write_text("# R36 (release), REVISION: 4.3, GCID: 1, BOARD: generic\n")
    assert jetson_board(tmp_path) == "Jetson, L4T 36.4.3"

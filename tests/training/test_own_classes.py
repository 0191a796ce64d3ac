"""The whole loop in miniature: label a real clip, train a class that COCO lacks, export, and evaluate."""

import json

import pytest

from networks.dsddn.loading import load_dsddn
from runtime import Tracker
from tests.support.scenes import street, write_video
from training.labelling.command import parse_classes
from training.labelling.teachers import Teachers


def test_label_train_export_eval(command, tmp_path, monkeypatch):
    video, labels = write_video(tmp_path / "street.avi", street()[:4]), tmp_path / "labels.json"
    labelling = ("label", video, "--every", 3, "--classes", "walker=person", "--out", labels)
    outline, outlined = Teachers.outline, []

    def interrupt_the_second(*arguments):
        outlined.append(True)
        if len(outlined) == 2:
            raise KeyboardInterrupt
        return outline(*arguments)

    monkeypatch.setattr(Teachers, "outline", interrupt_the_second)
    assert command(*labelling)[0] == 130 and not labels.exists()
    assert command(*labelling)[0] == 0 and len(outlined) == 3  # the first frame is not labelled again
    content = json.loads(labels.read_text())
    assert content["info"]["model_labelled"] and [each["name"] for each in content["categories"]] == ["walker"]

    weights, bundle, size = tmp_path / "walker.safetensors", tmp_path / "bundle", ("--size", "320x136")
    options = ("--views", 4, "--steps", 40, "--batch", 2, "--cache", tmp_path / "cache", "--out", weights)
    assert command("train", "--model", "dsddn", "--data", labels, *size, *options)[0] == 0
    loaded = load_dsddn(None, weights)
    assert loaded.network.classes == ["walker"] and "labels.json (model-labelled)" in loaded.credits[weights.name]

    options = ("--calib", video, "--check-frames", 2, "--no-tensorrt", "--out", bundle)
    status, printed = command("export", "--model", "dsddn", "--checkpoint", weights, *size, *options)
    assert status == 0, printed
    with Tracker(bundle) as tracker:
        assert set(tracker.update(street()[2]).labels) == {"walker"}
    assert command("eval", bundle, labels, "--json", tmp_path / "scores.json")[0] == 0
    figures = json.loads((tmp_path / "scores.json").read_text())["trials"][0]["scores"]["figures"]
    assert figures["AP50"] > 0.2 and figures["J"] > 0.2, figures


def test_own_classes_pool_cocos():
    known = ["person", "car", "truck"]
    assert parse_classes(["Vehicle = CAR, truck", "person"], known) == {"Vehicle": [1, 2], "person": [0]}
    assert parse_classes(["car,person"], known) == {"car": [1], "person": [0]}


@pytest.mark.parametrize(
    ("options", "cause"),
    [(["--classes", "drone"], "names of COCO's"), (["--start", 99], "no frame"), (["--out", "a.txt"], ".json")],
)
def test_mistakes_in_labelling_are_explained(command, tmp_path, options, cause):
    video = write_video(tmp_path / "street.avi", street()[:2])
    status, printed = command("label", video, "--out", tmp_path / "labels.json", *options)
    assert status == 1 and cause in printed

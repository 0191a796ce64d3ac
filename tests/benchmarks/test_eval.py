import json
import re
import zipfile

import numpy as np
import pytest
from pycocotools import mask as coco_mask

from footage.scenes import encode
from tests.support.datasets import write_boxes, write_davis, write_got10k
from tests.support.scenes import gliding, street, write_images, xywh_iou


def test_a_box_trackers_report_and_got10k_submission(command, box_bundle, tmp_path):
    frames, boxes = zip(*gliding(8), strict=True)
    name = "<b>&glide"
    write_boxes(write_images(tmp_path / "data" / name, frames) / "groundtruth.txt", np.vstack(boxes))
    page, scores, archive = tmp_path / "a.html", tmp_path / "a.json", tmp_path / "a.zip"
    options = ("--backend", "onnxruntime", "--report", page, "--json", scores, "--submission", archive)
    status, printed = command("eval", box_bundle, tmp_path / "data", *options)
    assert status == 0, printed
    trials = json.loads(scores.read_text())["trials"]
    assert len(trials) == 6 and all(each["scores"]["figures"]["AO"] > 0.7 for each in trials)
    html = page.read_text()
    assert name not in html and "&lt;b&gt;&amp;glide" in html and "<script" not in html
    assert re.findall(r'src="(\w+):', html) == ["data"] * 4  # two plots, one sequence and one graph's layers
    with zipfile.ZipFile(archive) as opened:
        submitted = np.loadtxt(opened.open(f"{name}/{name}_001.txt"), delimiter=",")
        assert np.loadtxt(opened.open(f"{name}/{name}_time.txt")).shape == (8,)
    overlap = xywh_iou(submitted, np.vstack(boxes))[1:].mean()
    assert overlap == pytest.approx(trials[0]["scores"]["figures"]["AO"], abs=1e-3)


@pytest.fixture
def street_file(opened, tmp_path):
    """Three frames in YouTube-VIS's layout, with one object model-labelled by the shipped tracker."""
    write_images(tmp_path / "JPEGImages/a", street()[:3], "{}.png")
    results = list(map(opened("dsddn").update, street()[:3]))
    masks = [encode(result.masks[result.ids == 1][0]) for result in results]
    content = {
        "videos": [{"id": 9, "width": 640, "height": 272, "file_names": [f"a/{n}.png" for n in (1, 2, 3)]}],
        "annotations": [{"id": 1, "video_id": 9, "category_id": 4, "segmentations": masks}],
        "categories": [{"id": 4, "name": results[0].labels[0].upper()}],
    }
    (tmp_path / "valid.json").write_text(json.dumps(content))
    return tmp_path / "valid.json", content


def test_a_youtube_vis_file_without_annotations_gives_a_submission(command, bundle, street_file, tmp_path):
    path, content = street_file
    truth = content.pop("annotations")[0]["segmentations"]
    path.write_text(json.dumps(content))
    assert command("eval", bundle, path, "--submission", tmp_path / "a.zip")[0] == 0
    first = json.loads(zipfile.ZipFile(tmp_path / "a.zip").read("results.json"))[0]
    assert (first["video_id"], first["category_id"]) == (9, 4) and 0.7 < first["score"] <= 1
    assert coco_mask.iou(first["segmentations"], truth, [0] * 3).diagonal().min() > 0.99


def test_an_ablation_is_a_column_beside_the_default(command, bundle, street_file):
    status, printed = command("ablate", bundle, street_file[0], "tau")
    assert status == 0 and re.search(r"default\s+tau 0.6\s+tau 0.8\s+tau 1.0", printed)
    rows = {name: cells for name, *cells in (re.split(r"\s{2,}", line.strip()) for line in printed.splitlines())}
    assert float(rows["J"][0]) > 0.8 and float(rows["reused"][0]) > float(rows["reused"][-1]) == 0


def test_mistakes_are_explained(command, bundle, box_bundle, tmp_path):
    boxes, masks = write_got10k(tmp_path / "boxes"), write_davis(tmp_path / "masks")
    for arguments, cause in [
        (("eval", bundle, boxes), "YouTube-VIS's"),
        (("eval", box_bundle, masks), "OTB's"),
        (("eval", bundle, masks, "--submission", tmp_path / "a.zip"), "needs a YouTube-VIS file"),
        (("eval", box_bundle, boxes, "--json", boxes / "seq0/groundtruth.txt"), "overwrite"),
        (("eval", box_bundle, boxes, "--gate-threshold", 7), "gate_threshold"),
        (("ablate", bundle, masks, "nothing"), "must be one of"),
    ]:
        status, printed = command(*arguments)
        assert status == 1 and cause in printed

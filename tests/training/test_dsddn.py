import json

import numpy as np
import pytest
import torch
from pycocotools import mask as coco_mask
from training.clips import moving_clip
from training.dso import Labelled, make_pairs, train_dso

from footage.coco import read_coco
from networks.checkpoint import read_checkpoint
from networks.dsddn.dso import DSO
from networks.dsddn.loading import SHIPPED, load_dsddn
from runtime import Tracker
from runtime.motion import Thumbnail
from tests.support.scenes import street, texture, write_images, write_video
from training import losses


@pytest.fixture(scope="module")
def coco_file(bundle, tmp_path_factory):
    """Two real frames, model-labelled by the shipped tracker."""
    folder = tmp_path_factory.mktemp("coco")
    frames, annotations = [street()[0], street()[15]], []
    write_images(folder / "train", frames)
    with Tracker(bundle, backend="onnxruntime", gate=False) as tracker:
        for number, result in enumerate(map(tracker.update, frames), 1):
            for label, mask in zip(result.labels, result.masks, strict=True):
                encoded = coco_mask.encode(np.asfortranarray(mask))
                segmentation = encoded | {"counts": encoded["counts"].decode()}
                annotations.append(
                    {"image_id": number, "category_id": label, "segmentation": segmentation, "area": int(mask.sum())}
                )
        categories = [{"id": name, "name": name} for name in tracker.info.classes]
    images = [{"id": number, "file_name": f"{number}.jpg", "height": 272, "width": 640} for number in (1, 2)]
    path = folder / "instances_train.json"
    path.write_text(json.dumps({"images": images, "annotations": annotations, "categories": categories}))
    return path


def test_training_learns_masks_and_moves_every_new_layer(command, coco_file, tmp_path, monkeypatch):
    monkeypatch.setattr("training.loop.REPORT_EVERY", 10)
    out = tmp_path / "trained.safetensors"
    options = ("--views", 1, "--steps", 30, "--batch", 2, "--cache", tmp_path / "cache", "--out", out)
    status, printed = command("train", "network", "--coco", coco_file, *options)
    assert status == 0, printed
    mask_losses = [
        float(line.split("mask ")[1].split(",")[0]) for line in printed.splitlines() if line.startswith("step")
    ]
    assert mask_losses[-1] < 0.7 * mask_losses[0]
    network = load_dsddn(None, out).network
    gains = {name: gain for name, gain in network.named_parameters() if name.endswith(".gain")}
    assert {name.split(".")[0] for name in gains} == {"dfete", "dte", "cate", "dtd"}
    assert all(gain.any() for gain in gains.values())


def test_training_the_gate_changes_only_the_gate(command, bundle, tmp_path):
    video, out = write_video(tmp_path / "a.avi", street()[:3]), tmp_path / "gate.safetensors"
    assert command("train", "gate", "--footage", video, "--teacher", bundle, "--steps", 3, "--out", out)[0] == 0
    (before, _), (after, description) = read_checkpoint(SHIPPED), read_checkpoint(out)
    assert {key.split(".")[0] for key in before if not before[key].equal(after[key])} == {"dso"}
    assert "model-labelled" in description.training_data[-1]


def test_the_gate_learns_to_tell_a_fit_from_a_miss():
    torch.manual_seed(0)
    clip = []
    for index in range(6):
        plane = np.zeros((60, 100), np.uint8)
        plane[20:40, 10 + 3 * index : 30 + 3 * index] = 255
        clip.append(Labelled(Thumbnail(np.roll(texture(0, (100, 60)), 3 * index, 1)), {1: plane}))
    pairs, dso = make_pairs(clip), DSO()
    held, carried = pairs[6:8]  # four frames apart
    assert held.iou == pytest.approx(8 / 32) and carried.iou > 0.85
    train_dso(dso, pairs, steps=150, batch=8, seed=0, save=lambda: None)
    scores = [dso(*(torch.from_numpy(each)[None].float() for each in pair[:3]))[0].item() for pair in (held, carried)]
    assert scores[0] < 0.5 and scores[1] > 0.8


def test_labels_move_with_their_image():
    image, labels = np.zeros((100, 150, 3), np.uint8), np.zeros((100, 150), np.uint8)
    image[20:60, 30:70], labels[20:60, 30:70] = 255, 1
    for seed in range(8):
        images, moved = moving_clip(image, labels, 2, (96, 128), np.random.default_rng(seed))
        assert images[moved == 1].mean() > 180 and not np.array_equal(moved[0], moved[1])


def test_coco_polygons_put_the_smaller_object_in_front_and_a_crowd_makes_an_image_partial(tmp_path):
    write_images(tmp_path / "images", [texture(0, (40, 30))])
    squares = [{"segmentation": [[0, 0, side, 0, side, side, 0, side]], "area": side**2} for side in (10, 20)]
    crowd = {"segmentation": {"counts": [1200], "size": [30, 40]}, "area": 0, "iscrowd": 1}
    content = {
        "images": [{"id": 7, "file_name": "1.jpg", "height": 30, "width": 40}],
        "annotations": [each | {"image_id": 7, "category_id": 3} for each in (*squares, crowd)],
        "categories": [{"id": 3, "name": "car"}],
    }
    (tmp_path / "mine.json").write_text(json.dumps(content))
    (still,) = read_coco(tmp_path / "mine.json")
    assert np.bincount(still.labels().ravel()).tolist() == [800, 300, 100] and not still.exhaustive


def test_competition_is_the_softmax_over_queries_and_background():
    logits = torch.randn(3, 64, 64, generator=torch.Generator().manual_seed(0))
    windows = torch.tensor([[0.0, 0, 64, 64], [0, 0, 64, 64], [500, 0, 64, 64]])
    shares = losses.compete(logits, windows).sigmoid()
    torch.testing.assert_close(shares[:2], torch.cat([logits[:2], 0 * logits[:1]]).softmax(0)[:2], atol=1e-4, rtol=0)
    torch.testing.assert_close(shares[2], logits[2].sigmoid(), atol=1e-4, rtol=0)


def test_matching_uses_masks_where_boxes_tie():
    masks, boxes = torch.eye(3)[:, None].repeat(1, 4, 1), torch.tensor([[0.1, 0.1, 0.5, 0.5]]).repeat(3, 1)
    queries, objects = losses.match(torch.zeros(3, 2), masks, boxes, masks[[2, 0]], boxes[:2])
    assert dict(zip(objects.tolist(), queries.tolist(), strict=True)) == {0: 2, 1: 0}

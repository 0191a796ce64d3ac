import numpy as np
import pytest
import torch

from footage.shelf import Shelf
from networks.checkpoint import read_checkpoint
from networks.dsddn.dso import DSO
from networks.dsddn.loading import SHIPPED
from runtime.motion import Thumbnail
from tests.support.scenes import street, texture, write_video
from training.dsddn import losses
from training.dsddn.clips import moving_clip
from training.dsddn.gate import GateObjective, Labelled, make_pairs
from training.loop import Run, fit
from training.recipe import Recipe


def test_training_the_gate_changes_only_the_gate(command, bundle, tmp_path):
    video, out = write_video(tmp_path / "a.avi", street()[:3]), tmp_path / "gate.safetensors"
    options = ("--part", "gate", "--data", video, "--teacher", bundle, "--steps", 3, "--out", out)
    assert command("train", "--model", "dsddn", *options)[0] == 0
    (before, _), (after, description) = read_checkpoint(SHIPPED), read_checkpoint(out)
    assert {key.split(".")[0] for key in before if not before[key].equal(after[key].to(before[key]))} == {"dso"}
    assert "model-labelled" in description.training_data[-1]


def test_the_gate_learns_to_tell_a_fit_from_a_miss(tmp_path):
    torch.manual_seed(0)
    clip = []
    for index in range(6):
        plane = np.zeros((60, 100), np.uint8)
        plane[20:40, 10 + 3 * index : 30 + 3 * index] = 255
        clip.append(Labelled(Thumbnail(np.roll(texture(0, (100, 60)), 3 * index, 1)), {1: plane}))
    pairs, dso = make_pairs(clip), DSO()
    held, carried = pairs[6:8]  # four frames apart
    assert held.iou == pytest.approx(8 / 32) and carried.iou > 0.85
    objective = GateObjective(dso, Shelf(pairs))
    objective.recipe = Recipe(150, batch=8)
    fit(objective, Run(tmp_path / "gate.safetensors", save_every=150), lambda: None)
    scores = [dso(*(torch.from_numpy(each)[None].float() for each in pair[:3]))[0].item() for pair in (held, carried)]
    assert scores[0] < 0.5 and scores[1] > 0.8


def test_labels_move_with_their_image():
    image, labels = np.zeros((100, 150, 3), np.uint8), np.zeros((100, 150), np.uint8)
    image[20:60, 30:70], labels[20:60, 30:70] = 255, 1
    for seed in range(8):
        images, moved = moving_clip([image] * 2, [labels] * 2, (96, 128), np.random.default_rng(seed))
        assert images[moved == 1].mean() > 180 and not np.array_equal(moved[0], moved[1])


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

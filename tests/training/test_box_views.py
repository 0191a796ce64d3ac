"""What the box trackers are trained on, and what their checkpoints keep."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from footage.datasets import open_dataset
from networks.box_loading import shipped_weights
from networks.checkpoint import read_checkpoint
from tests.support.datasets import write_got10k
from tests.support.scenes import needs_shared
from training.box import crowds
from training.box.views import Framing, ViewSampler

WHITE = np.full((30, 20, 4), 255, np.uint8)


@given(st.integers(-80, 120), st.integers(-80, 120), st.integers(1, 90), st.integers(1, 90))
def test_a_cutout_fills_the_part_of_its_box_that_is_in_the_image(left, top, width, height):
    image, expected = np.zeros((2, 60, 100, 3), np.uint8)
    expected[max(top, 0) : max(top + height, 0), max(left, 0) : max(left + width, 0)] = 255
    crowds.paste(image, WHITE, np.array([left, top, width, height], float))
    np.testing.assert_array_equal(image, expected)


def test_a_neighbour_in_front_touches_the_target_but_leaves_most_of_it():
    hidden = []
    for seed in range(50):
        image = np.zeros((200, 200, 3), np.uint8)
        crowds.surround(np.random.default_rng(seed), image, np.array([80.0, 70, 40, 60]), [WHITE], crowds.IN_FRONT)
        hidden.append(image[70:130, 80:120].mean() / 255)
    assert 0.05 < np.mean(hidden) < 0.2 and max(hidden) < 0.6


@needs_shared
def test_views_among_pasted_objects_depend_on_the_seed_alone(shared_set):
    sampler = ViewSampler([open_dataset(shared_set("coco") / "annotations/instances_val2017.json", "train")])
    first, again = (sampler.draw(np.random.default_rng(1), 12, 2, Framing(96, 30, 10)) for _ in range(2))
    assert first[0].equal(again[0]) and first[1].equal(again[1]) and (first[1][..., 2:] > 0).all()


@pytest.mark.parametrize(("part", "changes"), [("all", True), ("box", False)])
def test_a_checkpoint_holds_the_trunk_that_its_heads_were_trained_on(command, tmp_path, part, changes):
    data, out = write_got10k(tmp_path / "data", sequences=2), tmp_path / "a.safetensors"
    options = ["--part", part, "--data", data, "--steps", 1, "--batch", 1, "--out", out]
    assert command("train", "--model", "trdimp", *options)[0] == 0
    shipped, trained = read_checkpoint(shipped_weights("trdimp"))[0], read_checkpoint(out)[0]
    changed = {key for key in shipped if key.startswith("trunk.") and not shipped[key].float().equal(trained[key])}
    assert bool(changed) == changes and not any("stem" in key for key in changed)

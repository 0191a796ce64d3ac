"""Our metrics against TrackEval's and the GOT-10k toolkit's, on seeded random tracks."""

import importlib
import sys
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from pycocotools import mask as coco_mask

from benchmarks.evaluation.box_metrics import score_boxes
from benchmarks.evaluation.mask_metrics import score_masks
from benchmarks.evaluation.outcomes import BoxOutcome, MaskOutcome, Tube
from footage.scenes import Instance, Scene, encode

SIZE, FRAMES, CLASSES = (120, 160), 9, ["cat", "dog"]


@pytest.fixture
def reference(side_install, monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path, str(side_install("references"))])
    return importlib.import_module


def random_video(rng):
    """Objects that come and go, and tracks that follow them roughly, swap them, miss them and invent others."""

    def masks(path, gaps):
        ellipses = (cv2.ellipse(np.zeros(SIZE, np.uint8), (row[:2], abs(row[2:]) + 4, 0), 1, -1) for row in path)
        return [
            encode(each) if each.any() and (index == 0 or rng.random() > gaps) else None
            for index, each in enumerate(ellipses)
        ]

    starts = rng.uniform([10, 10, 20, 20], [150, 110, 70, 70], (rng.integers(1, 5), 1, 4))
    paths = starts + rng.normal(0, 2, (len(starts), FRAMES, 4)).cumsum(1)
    truth = [Instance(str(rng.choice(CLASSES)), masks(path, 0.1)) for path in paths]
    tubes = []
    for _ in range(rng.integers(0, 7)):
        (first, second), swap = rng.integers(len(paths), size=2), rng.integers(2 * FRAMES)
        path = np.vstack([paths[first, :swap], paths[second, swap:]]) + rng.normal(0, rng.uniform(0.3, 5), (FRAMES, 4))
        tubes.append(Tube(masks(path, 0.1), truth[first].name if rng.random() < 0.8 else "dog", [rng.random()]))
    return MaskOutcome(Scene(0, str(rng.random()), [None] * FRAMES, SIZE, truth), tubes)


def by_frame(outcome):
    """TrackEval's input for HOTA, CLEAR and J&F."""
    data = {"num_timesteps": FRAMES}
    for side, objects in (("gt", outcome.scene.instances), ("tracker", outcome.tubes)):
        ids = [[row for row, each in enumerate(objects) if each.masks[frame]] for frame in range(FRAMES)]
        data[f"{side}_ids"] = [np.array(each, int) for each in ids]
        data[f"{side}_dets"] = [[objects[row].masks[frame] for row in rows] for frame, rows in enumerate(ids)]
        data[f"num_{side}_ids"], data[f"num_{side}_dets"] = len(objects), sum(map(len, ids))
    pairs = zip(data["gt_dets"], data["tracker_dets"], strict=True)
    data["similarity_scores"] = [np.reshape(coco_mask.iou(a, b, [0] * len(b)), (len(a), len(b))) for a, b in pairs]
    return data


def by_track(outcome, name):
    truth = [each for each in outcome.scene.instances if each.name == name]
    found = sorted((each for each in outcome.tubes if each.label == name), key=lambda each: -each.score)
    data = {"iou_type": "mask", "dt_track_scores": np.array([each.score for each in found])}
    for side, objects in (("gt", truth), ("dt", found)):
        data[f"{side}_track_ids"] = list(range(1, len(objects) + 1))
        data[f"{side}_tracks"] = [{frame: mask for frame, mask in enumerate(each.masks) if mask} for each in objects]
    return data


def combined(metric, sequences):
    return metric.combine_sequences({number: metric.eval_sequence(each) for number, each in enumerate(sequences)})


@pytest.mark.parametrize("seed", range(4))
def test_mask_metrics_equal_trackevals(reference, seed):
    rng, metrics, quiet = np.random.default_rng(seed), reference("trackeval.metrics"), {"PRINT_CONFIG": False}
    outcomes = [random_video(rng) for _ in range(8)]
    hota, clear, regions = (
        combined(metric, map(by_frame, outcomes)) for metric in (metrics.HOTA(), metrics.CLEAR(quiet), metrics.JAndF())
    )
    plain = quiet | {"USE_AREA_RANGES": False, "USE_TIME_RANGES": False}
    classes = [combined(metrics.TrackMAP(plain), [by_track(each, name) for each in outcomes]) for name in CLASSES]
    precision, recall = (np.mean([each[name] for each in classes], 0) for name in ("AP_all", "AR_all"))
    expected = {
        **{name: hota[name].mean() for name in ("HOTA", "DetA", "AssA")},
        **{"id switches": clear["IDSW"], "J": regions["J-Mean"], "F": regions["F-Mean"]},
        **{"AP": precision.mean(), "AP50": precision[0], "AP75": precision[5], "AR10": recall.mean()},
    }
    figures = score_masks(outcomes, CLASSES).figures
    assert {name: figures[name] for name in expected} == pytest.approx(expected, abs=1e-4)
    assert all(expected.values()), "a figure of zero proves little"
    assert figures["J"] + sum(value for name, value in figures.items() if "lost to" in name) == pytest.approx(1)


def test_each_kind_of_fault_is_charged_to_its_own_loss():
    square, half = np.zeros((2, *SIZE), np.uint8)
    square[:20, :20], half[:20, :10] = 1, 1
    square, half = encode(square), encode(half)
    tubes = [Tube([square, half, None, None], "cat", [1]), Tube([None, None, square, None], "cat", [1])]
    figures = score_masks(
        [MaskOutcome(Scene(0, "a", [None] * 4, SIZE, [Instance("cat", [square] * 4)]), tubes)], []
    ).figures
    losses = [figures[f"J lost to {name}"] for name in ("missed objects", "broken ids", "rough masks")]
    assert [figures["J"], *losses] == pytest.approx([0.375, 0.25, 0.25, 0.125])


@pytest.mark.parametrize("seed", range(3))
def test_box_metrics_equal_the_got10k_toolkits(reference, seed):
    rng, experiments, outcomes = np.random.default_rng(seed), reference("got10k.experiments"), []
    for number in range(5):
        truth = rng.uniform([-10, -10, 20, 20], [140, 100, 80, 80], (rng.integers(20, 60), 4))
        found = truth + rng.normal(0, 1, truth.shape) * [14, 14, 4, 4] * rng.random((len(truth), 1))
        found[0], truth[rng.integers(1, len(truth), 4)] = truth[0] + 1e-3, np.nan
        track = SimpleNamespace(name=str(number), boxes=truth, present=~np.isnan(truth[:, 0]))
        outcomes.append(BoxOutcome(track, SIZE[::-1], found, np.zeros(len(truth), bool)))
    uav = SimpleNamespace(nbins_iou=21, nbins_ce=51)
    errors = [experiments.ExperimentUAV123._calc_metrics(uav, each.boxes, each.track.boxes) for each in outcomes]
    success, precision = zip(*(experiments.ExperimentUAV123._calc_curves(uav, *each) for each in errors), strict=True)
    rect_iou = reference("got10k.utils.metrics").rect_iou
    overlaps = [
        rect_iou(each.boxes[1:].copy(), each.track.boxes[1:].copy(), SIZE[::-1])[each.track.present[1:]]
        for each in outcomes
    ]
    average, rate, *_ = experiments.ExperimentGOT10k._evaluate(
        SimpleNamespace(nbins_iou=101), np.concatenate(overlaps), []
    )
    expected = {"success": np.mean(success), "precision": np.mean(precision, 0)[20], "AO": average, "SR50": rate}
    figures = score_boxes(outcomes).figures
    assert {name: figures[name] for name in expected} == pytest.approx(expected, abs=1e-4)

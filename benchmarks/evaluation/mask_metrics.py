"""All the figures of a dataset with masks. Only AP and AR heed classes."""

from collections.abc import Iterable, Sequence
from statistics import fmean

import numpy as np

from benchmarks.evaluation.identity import ALPHAS, hota, hota_sums, id_switches
from benchmarks.evaluation.outcomes import MaskOutcome
from benchmarks.evaluation.overlaps import Overlaps
from benchmarks.evaluation.regions import Region, score_regions
from benchmarks.evaluation.scores import Scores, success_curve
from benchmarks.evaluation.video_ap import VideoEvaluation


def score_masks(outcomes: Iterable[MaskOutcome], classes: Sequence[str]) -> Scores:
    precision, sums, switches = VideoEvaluation(classes), np.zeros((3, len(ALPHAS))), 0
    regions: list[Region] = []
    sequences = {}
    for outcome in outcomes:
        scene, found = outcome.scene, [tube.masks for tube in outcome.tubes]
        overlaps = Overlaps.between([each.masks for each in scene.instances], found, len(scene.frames))
        precision.add(scene.instances, outcome.tubes, overlaps.tube_iou())
        singles = [row for row, each in enumerate(scene.instances) if not each.crowd and any(each.masks)]
        overlaps = Overlaps(overlaps.true_areas[:, singles], overlaps.found_areas, overlaps.iou[:, singles])
        sums, switches = sums + hota_sums(overlaps), switches + id_switches(overlaps)
        if singles:
            regions += (
                own := score_regions([scene.instances[row].masks for row in singles], found, overlaps, scene.size)
            )
            sequences[scene.name] = fmean(each.overlaps.mean() for each in own)
    if not regions:
        return Scores()
    figures = {"J": fmean(each.overlaps.mean() for each in regions), "F": fmean(each.contour for each in regions)}
    figures |= {"J&F": (figures["J"] + figures["F"]) / 2} | (precision.figures() if classes else {})
    figures |= hota(sums) | {"id switches": switches}
    for name, loss in (("missed objects", "missed"), ("broken ids", "broken"), ("rough masks", "rough")):
        figures[f"J lost to {name}"] = fmean(getattr(each, loss) for each in regions)
    return Scores(figures, sequences, np.mean([success_curve(each.overlaps) for each in regions], 0).tolist())

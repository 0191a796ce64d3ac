"""Trains the edge preset's deformable layers and heads on cached clips."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from safetensors.torch import load_file
from scipy import ndimage
from torch import Tensor
from torchvision.ops import box_convert, box_iou

from networks.dsddn.heads import MASK_SIDE, PIXEL_WIDTH, box_windows, crop_pyramid, crop_windows
from networks.dsddn.model import DSDDN, Decoded
from networks.dsddn.spatial import Proposals, objectness
from networks.dsddn.temporal import Past
from training import losses
from training.feature_cache import CANVAS, CLIP_FRAMES, CachedClip
from training.loop import fit

MASKS_PER_FRAME = 4
SMALLEST_MASK = 120  # pixels
PAST_LENGTHS = (0, 1, 1, 2, 2, 3, 3, 3, 5, 10)  # short ones cost less, and every stream starts with them


class Sample(NamedTuple):
    clip: CachedClip
    tensors: dict[str, Tensor]  # each is [CLIP_FRAMES, ...]
    frame: int

    def get(self, name: str, past: bool = False) -> Tensor:
        return self.tensors[name][self.frame - past].float()


class Matched(NamedTuple):
    """One frame's queries that were matched to an annotated object."""

    queries: Tensor
    objects: Tensor  # indices into the clip's instances
    box_iou: Tensor
    areas: Tensor
    coarse_logits: Tensor
    coarse_truth: Tensor


class Objective:
    """Each call draws a batch and returns equation 17's terms, less the DSO's."""

    def __init__(self, network: DSDDN, clips: Sequence[CachedClip], batch: int, seed: int) -> None:
        self.network, self.clips, self.batch = network, clips, batch
        self.random = np.random.default_rng(seed)
        self.track_loss = losses.TrackLoss(max(clip.first_instance + len(clip.classes) for clip in clips))

    def __call__(self) -> dict[str, Tensor]:
        drawn = [self.clips[index] for index in self.random.integers(len(self.clips), size=self.batch)]
        samples = [Sample(clip, load_file(clip.file), int(self.random.integers(CLIP_FRAMES))) for clip in drawn]
        proposals, decoded = self._decode(samples)
        matches = [self._match(sample, decoded, proposals.boxes, row) for row, sample in enumerate(samples)]
        terms = self._instance_terms(samples, matches, decoded, proposals.boxes)
        coarse_truth = torch.cat([each.coarse_truth for each in matches])
        if len(coarse_truth):
            terms["coarse"] = 0.3 * losses.mask_loss(torch.cat([each.coarse_logits for each in matches]), coarse_truth)
        classes = torch.full(decoded.logits.shape[:2], len(self.network.classes))
        for row, (sample, matched) in enumerate(zip(samples, matches, strict=True)):
            classes[row, matched.queries] = torch.tensor(sample.clip.classes)[matched.objects]
        # Where objects are unannotated, "no object" may be wrong, and the matched half alone would inflate scores.
        known = torch.tensor([sample.clip.exhaustive for sample in samples])
        if known.any():
            terms["class"] = 0.5 * losses.class_loss(decoded.logits[known].flatten(0, 1), classes[known].flatten())
        return terms or {"class": decoded.logits.sum() * 0}

    def _decode(self, samples: list[Sample]) -> tuple[Proposals, Decoded]:
        def stack(name: str, past: bool = False) -> Tensor:
            return torch.stack([sample.get(name, past) for sample in samples])

        dense = stack("dense")
        shape = (dense.shape[1], dense.shape[2])
        length = int(self.random.choice(PAST_LENGTHS))
        frames = max(length, 1)
        with torch.no_grad():
            earlier = self.network.dfete.enhance(stack("dense", past=True).flatten(1, 2), shape).view_as(dense)
        # A longer past is the clip's other frame again, drifting a cell at a time.
        drift = np.rint(self.random.normal(0, 0.5, (frames, 2)).cumsum(0)).astype(int).tolist()
        past = Past(
            torch.stack([earlier.roll(shift, (1, 2)).flatten(1, 2) for shift in drift], 1),
            stack("queries", past=True)[:, None].expand(-1, frames, -1, -1),
            objectness(stack("logits", past=True))[:, None].expand(-1, frames, -1),
            torch.full((len(samples), frames), float(length > 0)),
        )
        proposals = Proposals(*map(stack, Proposals._fields))
        return proposals, self.network.temporal(dense.flatten(1, 2), proposals, past, shape)

    def _match(self, sample: Sample, decoded: Decoded, boxes: Tensor, row: int) -> Matched:
        labels = sample.tensors["labels"][sample.frame]
        extents = {index: extent for index, extent in enumerate(ndimage.find_objects(labels.numpy())) if extent}
        present = torch.tensor(list(extents), dtype=torch.long)
        corners = torch.tensor([[x.start, y.start, x.stop, y.stop] for y, x in extents.values()]).reshape(-1, 4)
        true_boxes = corners / torch.tensor(CANVAS[::-1] * 2)
        quarter = (labels[2::4, 2::4] == present[:, None, None] + 1).float()
        pixels = decoded.pixels[row]
        true_masks = quarter.reshape(len(present), pixels.shape[0], 8, pixels.shape[1], 8).mean((2, 4))
        coarse = torch.einsum("qc,yxc->qyx", decoded.kernels[row], pixels) * 4 / PIXEL_WIDTH
        predicted = box_convert(boxes[row], "cxcywh", "xyxy")
        class_scores = decoded.logits[row].softmax(-1)[:, torch.tensor(sample.clip.classes)[present]]
        queries, found = losses.match(class_scores, coarse.sigmoid(), predicted, true_masks, true_boxes)
        overlap = box_iou(predicted[queries], true_boxes[found]).diagonal()
        areas = quarter.sum((1, 2))[found] * 16
        return Matched(queries, present[found], overlap, areas, coarse[queries], true_masks[found])

    def _instance_terms(
        self, samples: list[Sample], matches: list[Matched], decoded: Decoded, boxes: Tensor
    ) -> dict[str, Tensor]:
        crops, windows, truths, rows, queries, instances = [], [], [], [], [], []
        for row, (sample, matched) in enumerate(zip(samples, matches, strict=True)):
            chances = matched.areas.sqrt() * (matched.box_iou > 0.4) * (matched.areas > SMALLEST_MASK)
            if not chances.any():
                continue
            chosen = torch.multinomial(chances, min(MASKS_PER_FRAME, int(chances.count_nonzero())))
            box = boxes[row, matched.queries[chosen]]
            box = box + 0.04 * torch.randn_like(box) * box[:, 2:].repeat(1, 2)
            windows.append(box_windows(box, *CANVAS))
            pyramid = (sample.get("fine"), sample.get("middle"), sample.get("coarse"))
            crops.append(crop_pyramid(*pyramid, decoded.pixels[row], windows[-1]))
            labels = sample.tensors["labels"][sample.frame, :, :, None]
            for window, index in zip(windows[-1], matched.objects[chosen], strict=True):
                truths.append(crop_windows((labels == index + 1).float(), window[None], MASK_SIDE, 1)[..., 0])
            rows += [row] * len(chosen)
            queries += matched.queries[chosen].tolist()
            instances += (sample.clip.first_instance + matched.objects[chosen]).tolist()
        if len(rows) < 2:  # batch norm needs two
            return {}
        levels = [torch.cat(level) for level in zip(*crops, strict=True)]
        output = self.network.heads(levels, decoded.queries[rows, queries], decoded.kernels[rows, queries])
        by_frame = zip(output.logits.split([len(each) for each in windows]), windows, strict=True)
        truth = torch.cat(truths).clamp(max=1)
        return {
            "mask": losses.mask_loss(torch.cat([losses.compete(*frame) for frame in by_frame]), truth),
            "drafts": 0.4 * (losses.mask_loss(output.drafts[0], truth) + losses.mask_loss(output.drafts[1], truth)),
            "track": 0.1 * self.track_loss(output.embeddings, torch.tensor(instances)),
        }


def train_network(
    network: DSDDN, clips: Sequence[CachedClip], steps: int, batch: int, seed: int, save: Callable[[], None]
) -> list[float]:
    objective = Objective(network, clips, batch, seed)
    network.heads.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    transformer = [network.dfete.deformable, network.dte, network.cate, network.dtd]
    coarse_masks = [network.coarse_kernel, network.pixel_norm, network.pixel_features]
    rates = [
        (list(network.heads.parameters()), 3e-3),
        ([each for part in transformer + coarse_masks for each in part.parameters()], 6e-4),
        (list(network.class_head.parameters()), 5e-5),  # DETR saw all of COCO; a small set should barely move it
        (list(objective.track_loss.parameters()), 1e-2),
    ]
    network.train()
    totals = fit(rates, objective, steps, save)
    network.eval()
    return totals

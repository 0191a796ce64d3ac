"""Equation 17's terms for one batch of decoded frames, less the DSO's."""

from typing import NamedTuple

import torch
from scipy import ndimage
from torch import Tensor
from torch.nn import functional
from torchvision.ops import box_convert, box_iou

from networks.dsddn.heads import MASK_SIDE, PIXEL_WIDTH, InstanceHeads, box_windows, crop_pyramid, crop_windows
from networks.dsddn.model import Decoded
from training.dsddn import losses
from training.recipe import Batch

MASKS_PER_FRAME = 4
SMALLEST_MASK = 120  # pixels


class Matched(NamedTuple):
    """One frame's queries that were matched to an annotated object."""

    queries: Tensor
    objects: Tensor  # indices into the clip's instances
    boxes: Tensor  # corners, from 0 to 1
    true_boxes: Tensor
    areas: Tensor
    coarse_logits: Tensor
    coarse_truth: Tensor


def match_frame(batch: Batch, decoded: Decoded, row: int) -> Matched:
    labels, pixels = batch["labels"][row], decoded.pixels[row]
    extents = {index: extent for index, extent in enumerate(ndimage.find_objects(labels.cpu().numpy())) if extent}
    present = torch.tensor(list(extents), dtype=torch.long, device=labels.device)
    corners = pixels.new_tensor([[x.start, y.start, x.stop, y.stop] for y, x in extents.values()]).reshape(-1, 4)
    true_boxes = corners / corners.new_tensor([labels.shape[1], labels.shape[0]] * 2)
    quarter = (labels[2::4, 2::4] == present[:, None, None] + 1).float()
    true_masks = functional.adaptive_avg_pool2d(quarter[:, None], (pixels.shape[0], pixels.shape[1]))[:, 0]
    coarse = torch.einsum("qc,yxc->qyx", decoded.kernels[row], pixels) * 4 / PIXEL_WIDTH
    boxes = box_convert(batch["boxes"][row], "cxcywh", "xyxy")
    class_scores = decoded.logits[row].softmax(-1)[:, batch["classes"][row, present]]
    queries, found = losses.match(class_scores, coarse.sigmoid(), boxes, true_masks, true_boxes)
    areas = quarter.sum((1, 2))[found] * 16
    return Matched(
        queries, present[found], boxes[queries], true_boxes[found], areas, coarse[queries], true_masks[found]
    )


def class_term(batch: Batch, matches: list[Matched], logits: Tensor) -> Tensor:
    classes = torch.full(logits.shape[:2], logits.shape[-1] - 1, device=logits.device)
    for row, matched in enumerate(matches):
        classes[row, matched.queries] = batch["classes"][row, matched.objects]
    # Where objects are unannotated, "no object" may be wrong, and the matched half alone would inflate scores.
    known = batch["exhaustive"]
    return losses.class_loss(logits[known].flatten(0, 1), classes[known].flatten()) if known.any() else 0 * logits.sum()


def instance_terms(
    heads: InstanceHeads, track_loss: losses.TrackLoss, batch: Batch, matches: list[Matched], decoded: Decoded
) -> dict[str, Tensor]:
    crops, windows, truths, rows, queries, instances = [], [], [], [], [], []
    for row, matched in enumerate(matches):
        fits = box_iou(matched.boxes.detach(), matched.true_boxes).diagonal() > 0.4
        if not (chances := matched.areas.sqrt() * fits * (matched.areas > SMALLEST_MASK)).any():
            continue
        chosen = torch.multinomial(chances, min(MASKS_PER_FRAME, int(chances.count_nonzero())))
        box, labels = batch["boxes"][row, matched.queries[chosen]].detach(), batch["labels"][row, :, :, None]
        box = box + 0.04 * torch.randn_like(box) * box[:, 2:].repeat(1, 2)
        windows.append(box_windows(box, labels.shape[0], labels.shape[1]))
        pyramid = (batch["fine"][row], batch["middle"][row], batch["coarse"][row])
        crops.append(crop_pyramid(*pyramid, decoded.pixels[row], windows[-1]))
        for window, index in zip(windows[-1], matched.objects[chosen], strict=True):
            truths.append(crop_windows((labels == index + 1).float(), window[None], MASK_SIDE, 1)[..., 0])
        rows += [row] * len(chosen)
        queries += matched.queries[chosen].tolist()
        instances.append(batch["first_instance"][row] + matched.objects[chosen])
    if len(rows) < 2:  # batch norm needs two
        return {}
    levels = [torch.cat(level) for level in zip(*crops, strict=True)]
    output = heads(levels, decoded.queries[rows, queries], decoded.kernels[rows, queries])
    by_frame = zip(output.logits.float().split([len(each) for each in windows]), windows, strict=True)
    truth = torch.cat(truths).float().clamp(max=1)
    return {
        "mask": losses.mask_loss(torch.cat([losses.compete(*frame) for frame in by_frame]), truth),
        "drafts": 0.4
        * (losses.mask_loss(output.drafts[0].float(), truth) + losses.mask_loss(output.drafts[1].float(), truth)),
        "track": 0.1 * track_loss(output.embeddings.float(), torch.cat(instances)),
    }
